/* One request: a sleep that stands for I/O, then arithmetic under the current CPU's lock. */
#include <math.h>
#include <sched.h>
#include <stdatomic.h>

#include "wakeup.h"

#define NR_MATRICES 3
#define MAX_CPUS 8192

/* Two cache lines each, since some CPUs fetch them in pairs. */
static struct cpu_lock {
	_Alignas(128) atomic_bool held;
} locks[MAX_CPUS];

void matrices_init(struct matrices *matrices, unsigned int footprint_kib)
{
	size_t nr_cells;

	matrices->side = (size_t)sqrt(footprint_kib * 1024.0 / NR_MATRICES / sizeof(uint64_t));
	nr_cells = NR_MATRICES * matrices->side * matrices->side;
	matrices->cells = allocate(nr_cells, sizeof(uint64_t));
	for (size_t i = 0; i < nr_cells; i++)
		matrices->cells[i] = i + 1;
}

static void multiply(const struct matrices *matrices)
{
	size_t side = matrices->side;
	const uint64_t *left = matrices->cells, *right = left + side * side;
	volatile uint64_t *product = matrices->cells + 2 * side * side;

	for (size_t row = 0; row < side; row++) {
		for (size_t column = 0; column < side; column++) {
			uint64_t sum = 0;

			for (size_t i = 0; i < side; i++)
				sum += left[row * side + i] * right[i * side + column];
			product[row * side + column] = sum;
		}
	}
}

/* Spins, so a holder that is preempted or moved wastes the time of whoever runs there next. */
static struct cpu_lock *lock_this_cpu(void)
{
	for (;;) {
		struct cpu_lock *lock = &locks[(unsigned int)sched_getcpu() % MAX_CPUS];

		if (!atomic_load_explicit(&lock->held, memory_order_relaxed) &&
		    !atomic_exchange(&lock->held, true))
			return lock;
	}
}

void sleep_us(unsigned int us)
{
	struct timespec left = { .tv_sec = us / 1000000, .tv_nsec = (long)(us % 1000000) * 1000 };

	while (us && nanosleep(&left, &left) && errno == EINTR)
		;
}

void request_serve(const struct options *options, const struct matrices *matrices)
{
	struct cpu_lock *lock;

	sleep_us(options->sleep_us);
	lock = options->locks ? lock_this_cpu() : NULL;
	for (unsigned int i = 0; i < options->nr_products; i++)
		multiply(matrices);
	if (lock)
		atomic_store(&lock->held, false);
}
