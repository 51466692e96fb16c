/*
 * Messages between kgauge and its agent: a line of JSON each, behind a mark and a checksum, since
 * a serial line may lose bytes and a login may print some.
 *
 * The agent says `hello` and gets a `request`. For each `job` it sends `begin`, `starting` and
 * `sample`, any `notice` or `activity`, and then `done` or `error`. `bye` is answered with `bye`.
 * The first three of those wait for `stored`, which keeps the transfer out of the next sample.
 * The agent's lines for -v wait for one of those or the job's end, and go as its member `debug`.
 *
 * In place of a request, `machine` asks for one step of machine/machine.h, and gets an `answer`.
 */
#pragma once

#include "runner/session.h"

/* The agent sends this byte every few seconds, even in the middle of a line. */
#define WIRE_HEARTBEAT '\006'

json_t *wire_message(const char *type) NEVER_NULL;
bool wire_is(const json_t *message, const char *type);
/* Appends the message's line, and drops the reference. */
void wire_encode(json_t *message, struct buf *out);

/* Starts as { 0 }. */
struct wire_reader {
	struct buf pending;
	size_t scanned; /* that much of it has no newline */
	bool is_raw;	/* no heartbeats come this way, and any bytes may follow a line */
};

enum wire_item {
	WIRE_NOTHING_YET,
	WIRE_MESSAGE,
	WIRE_NOISE,
	WIRE_DAMAGED
};

/* Reads once. Returns false at the end of the stream. */
bool wire_fill(struct wire_reader *reader, int fd);
/* Takes the next line. A message is the caller's; a line without the mark is added to noise. */
enum wire_item wire_next(struct wire_reader *reader, json_t **message, struct buf *noise);

/* Any bytes as a JSON string, compressed. */
json_t *wire_pack(const char *bytes, size_t len);
bool wire_unpack(const json_t *packed, struct buf *out);

json_t *wire_from_job(const struct job *job);
/* The job borrows from the message. False if it does not fit the request. */
bool wire_to_job(const json_t *message, const struct request *request, struct job *job);
