/* How much memory there is to use. */
#pragma once

#include <stdint.h>

/*
 * The bytes that this process can take before the kernel swaps, kills or refuses: the least of
 * what the machine, each of our cgroups and our resource limits leave. UINT64_MAX if none tells.
 */
uint64_t memory_available(void);
