/* Adding to a run so that a kill, a full disk or a power cut loses no finished sample. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/gzip.h"
#include "base/rng.h"
#include "layout.h"

#define COMPRESS_FROM_BYTES ((size_t)64 << 10)
#define LOCK_WAIT_SECONDS 1.0

struct run_writer {
	struct run *run;
	int directory_fd; /* locked for as long as the run is being made */
	int journal_fd;
	uint64_t synced_ns;
};

char *store_new_id(void)
{
	struct timespec now;
	struct tm utc;
	char date[32];

	clock_gettime(CLOCK_REALTIME, &now);
	strftime(date, sizeof(date), "%Y%m%d-%H%M%S", gmtime_r(&now.tv_sec, &utc));
	return xasprintf("%s-%03lx%07" PRIx64, date, now.tv_nsec / 250000, rng_entropy() >> 36);
}

int store_cannot_write(const char *path, int errnum, struct error *err)
{
	bool full = errnum == ENOSPC || errnum == EDQUOT || errnum == EFBIG;

	return error_set(err, FAULT_UNABLE, "cannot write %s: %s; %s", path, strerror(errnum),
			 full ? "make room there" : "choose another directory with --results");
}

int store_save(struct run_writer *writer, struct error *err)
{
	auto_free char *path = xasprintf("%s/" RUN_FILE, writer->run->directory);
	json_auto_t *json = run_to_json(writer->run);
	auto_buf text = { 0 };
	int ret;

	json_print(json, false, &text);
	ret = file_replace(path, text.data, text.len);
	if (ret)
		return store_cannot_write(path, -ret, err);
	/* The new name must be on disk before the journal lets go of the samples. */
	fsync(writer->directory_fd);
	if (ftruncate(writer->journal_fd, 0))
		return store_cannot_write(writer->run->directory, errno, err);
	writer->synced_ns = clock_now_ns();
	return 0;
}

static void writer_free(struct run_writer *writer)
{
	cleanup_close(&writer->journal_fd);
	cleanup_close(&writer->directory_fd);
	free(writer);
}

/* A reader holds the lock for an instant to see whether the run is live, so wait a little. */
bool store_held_by_another(int directory_fd)
{
	uint64_t deadline_ns = clock_deadline(LOCK_WAIT_SECONDS);

	while (flock(directory_fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
		if (clock_now_ns() > deadline_ns)
			return true;
		clock_sleep_until(clock_deadline(0.01));
	}
	return false;
}

/* The other writer may have added samples between our loading the run and our getting the lock. */
static int refresh_samples(struct run *run, struct error *err)
{
	struct series *series = run->series;
	size_t nr_series = run->nr_series;
	struct run *fresh;

	if (store_load(run->directory, &fresh, err))
		return -1;
	run->series = fresh->series;
	run->nr_series = fresh->nr_series;
	fresh->series = series;
	fresh->nr_series = nr_series;
	run_free(fresh);
	return 0;
}

static int writer_begin(struct run_writer *writer, bool existing, struct error *err)
{
	struct run *run = writer->run;

	writer->directory_fd = open(run->directory, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (writer->directory_fd < 0)
		return store_cannot_write(run->directory, errno, err);
	if (store_held_by_another(writer->directory_fd))
		return error_set(err, FAULT_UNABLE,
				 "another kgauge is still making run %s; wait for it, or stop it",
				 run->id);
	if (existing && refresh_samples(run, err))
		return -1;
	writer->journal_fd = openat(writer->directory_fd, JOURNAL_FILE,
				    O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666);
	if (writer->journal_fd < 0)
		return store_cannot_write(run->directory, errno, err);
	run->status = RUN_RUNNING;
	free(run->reason);
	run->reason = NULL;
	return store_save(writer, err);
}

static int writer_open(struct run *run, bool existing, struct run_writer **writer,
		       struct error *err)
{
	*writer = xcalloc(1, sizeof(**writer));
	**writer = (struct run_writer){ .run = run, .directory_fd = -1, .journal_fd = -1 };
	if (writer_begin(*writer, existing, err) == 0)
		return 0;
	writer_free(*writer);
	*writer = NULL;
	return -1;
}

static int write_compressed(const char *path, const char *bytes, size_t len)
{
	auto_buf packed = { 0 };

	gzip_compress(bytes, len, &packed);
	return file_write(path, packed.data, packed.len);
}

/* Names can come from a guest or another host, so none may lead out of the store. */
bool is_plain_name(const char *name)
{
	return name && name[0] && name[0] != '.' && !strchr(name, '/');
}

int store_create(const struct store *store, struct run *run, const char *config_text,
		 struct run_writer **writer, struct error *err)
{
	const char *key = json_get_text(run->kernel, "key");
	auto_free char *config_path = NULL;
	int ret;

	if (!is_plain_name(key))
		return error_set(err, FAULT_UNABLE, "the kernel's key '%s' is no directory name",
				 key ? key : "");
	run->directory = xasprintf("%s/%s/%s", store->root, key, run->id);
	config_path = xasprintf("%s/" CONFIG_FILE, run->directory);
	ret = dir_make_all(run->directory);
	if (!ret && config_text)
		ret = write_compressed(config_path, config_text, strlen(config_text));
	if (ret)
		return store_cannot_write(run->directory, -ret, err);
	return writer_open(run, false, writer, err);
}

char *store_keep_stray_log(const struct store *store, const char *name, const struct buf *log)
{
	auto_free char *directory = xasprintf("%s/" STRAY_LOG_DIRECTORY, store->root);
	auto_free char *path = xasprintf("%s/%s", directory, name);

	if (dir_make_all(directory) || file_write(path, log->data, log->len))
		return NULL;
	return xstrdup(path);
}

int store_reopen(struct run *run, struct run_writer **writer, struct error *err)
{
	return writer_open(run, true, writer, err);
}

int store_add_file(struct run_writer *writer, const char *name, const struct buf *bytes,
		   char **path, struct error *err)
{
	bool compress = bytes->len >= COMPRESS_FROM_BYTES;
	auto_free char *relative =
		xasprintf(ARTIFACT_DIRECTORY "/%s%s", name, compress ? ".gz" : "");
	auto_free char *full = xasprintf("%s/%s", writer->run->directory, relative);
	int ret;

	if (!is_plain_name(name))
		return error_set(err, FAULT_UNABLE, "the artifact '%s' has no plain name", name);
	if (mkdirat(writer->directory_fd, ARTIFACT_DIRECTORY, 0777) && errno != EEXIST)
		return store_cannot_write(full, errno, err);
	ret = compress ? write_compressed(full, bytes->data, bytes->len)
		       : file_write(full, bytes->data, bytes->len);
	if (ret)
		return store_cannot_write(full, -ret, err);
	*path = xstrdup(relative);
	return 0;
}

static int add_artifacts(struct run_writer *writer, size_t series, struct sample *sample,
			 const struct artifacts *artifacts, struct error *err)
{
	for (size_t i = 0; i < artifacts->count; i++) {
		const struct artifact *artifact = &artifacts->items[i];
		auto_free char *name =
			xasprintf("s%zu-r%u-%s", series, sample->round, artifact->name);
		auto_free char *path = NULL;

		if (store_add_file(writer, name, &artifact->bytes, &path, err))
			return -1;
		json_set_text(sample->artifacts, artifact->name, path);
	}
	return 0;
}

static int append_to_journal(struct run_writer *writer, size_t series, const struct sample *sample,
			     struct error *err)
{
	json_auto_t *entry = json_pack("{s:I, s:I, s:o}", "series", (json_int_t)series, "index",
				       (json_int_t)writer->run->series[series].nr_samples, "sample",
				       sample_to_json(sample));
	auto_buf line = { 0 };
	int ret;

	json_print(entry, true, &line);
	ret = fd_write_all(writer->journal_fd, line.data, line.len);
	if (!ret && clock_seconds_since(writer->synced_ns) >= 1) {
		ret = fdatasync(writer->journal_fd) ? -errno : 0;
		writer->synced_ns = clock_now_ns();
	}
	return ret ? store_cannot_write(writer->run->directory, -ret, err) : 0;
}

int store_add_sample(struct run_writer *writer, size_t series, struct sample *sample,
		     const struct artifacts *artifacts, struct error *err)
{
	struct series *target = &writer->run->series[series];
	/* The score is kept even when there is no room for the artifacts. */
	int ret = add_artifacts(writer, series, sample, artifacts, err);

	if (append_to_journal(writer, series, sample, err))
		ret = -1;
	*array_push(target->samples, target->nr_samples) = *sample;
	*sample = (struct sample){ 0 };
	return ret;
}

int store_close(struct run_writer *writer, struct error *err)
{
	int ret = store_save(writer, err);

	if (!ret)
		unlinkat(writer->directory_fd, JOURNAL_FILE, 0);
	writer_free(writer);
	return ret;
}
