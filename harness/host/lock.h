/* The machine's measuring lock. */
#pragma once

#include "base/error.h"

/* $KGAUGE_STATE, or NULL. */
const char *state_directory_override(void);
/* Fails only if another kgauge still holds the lock after that long. */
int lock_take(double wait_seconds, struct error *err);
void lock_release(void);
