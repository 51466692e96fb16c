/* No thread takes another's rows: evening out bands of unequal cost is the scheduler's job. */
#include <pthread.h>
#include <stdbool.h>

#include "c-ray.h"

struct gate {
	pthread_mutex_t lock;
	pthread_cond_t arrived, opened;
	unsigned int waiting;
	bool open;
};

struct band {
	const struct frame *frame;
	struct gate *gate;
	size_t first_pixel, end_pixel;
	pthread_t thread;
};

static void gate_pass(struct gate *gate)
{
	pthread_mutex_lock(&gate->lock);
	gate->waiting++;
	pthread_cond_signal(&gate->arrived);
	while (!gate->open)
		pthread_cond_wait(&gate->opened, &gate->lock);
	pthread_mutex_unlock(&gate->lock);
}

/* Returns the moment of opening, which is after every thread has arrived. */
static uint64_t gate_open(struct gate *gate, unsigned int threads)
{
	uint64_t start_ns;

	pthread_mutex_lock(&gate->lock);
	while (gate->waiting < threads)
		pthread_cond_wait(&gate->arrived, &gate->lock);
	start_ns = now_ns();
	gate->open = true;
	pthread_cond_broadcast(&gate->opened);
	pthread_mutex_unlock(&gate->lock);
	return start_ns;
}

static void *render_band(void *argument)
{
	const struct band *band = argument;

	gate_pass(band->gate);
	frame_render_pixels(band->frame, band->first_pixel, band->end_pixel);
	return NULL;
}

/* Bands are whole rows, as in c-ray-mt, unless that would leave a thread without one. */
static size_t band_start(const struct frame *frame, size_t index, unsigned int threads)
{
	if (threads <= frame->height)
		return index * frame->height / threads * frame->width;
	return index * frame->height * frame->width / threads;
}

uint64_t frame_render_bands(const struct frame *frame, unsigned int threads)
{
	struct gate gate = { .lock = PTHREAD_MUTEX_INITIALIZER,
			     .arrived = PTHREAD_COND_INITIALIZER,
			     .opened = PTHREAD_COND_INITIALIZER };
	struct band *bands = allocate(threads, sizeof(*bands));
	uint64_t start_ns, elapsed_ns;

	for (unsigned int i = 0; i < threads; i++) {
		int error;

		bands[i] = (struct band){ .frame = frame,
					  .gate = &gate,
					  .first_pixel = band_start(frame, i, threads),
					  .end_pixel = band_start(frame, i + 1, threads) };
		error = pthread_create(&bands[i].thread, NULL, render_band, &bands[i]);
		if (error)
			die(EXIT_FAILURE,
			    "cannot create thread %u of %u (see 'ulimit -u' and pids.max): %s",
			    i + 1, threads, strerror(error));
	}
	start_ns = gate_open(&gate, threads);
	for (unsigned int i = 0; i < threads; i++)
		pthread_join(bands[i].thread, NULL);
	elapsed_ns = now_ns() - start_ns;
	free(bands);
	return elapsed_ns;
}
