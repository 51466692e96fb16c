/* The output of `perf stat -x`, as `topdown --counts` reads it for several kinds of CPU. */
#include "parsers/perf_stat.h"

#include <math.h>
#include <string.h>

#include "fuzz/fuzz.h"
#include "store/topdown_source.h"
#include "view/views.h"

static const char *const cpuids[] = {
	"GenuineIntel-6-55-7",	"GenuineIntel-6-8D-1", "GenuineIntel-6-8F-8", "GenuineIntel-6-97-2",
	"AuthenticAMD-25-18-1", "AuthenticAMD-26-2-1", "0x00000000410fd490",
};

static int check_count(const struct perf_stat_count *count, void *context, struct error *err)
{
	fuzz_require(count->line && !isinf(count->value) && !(count->value < 0), count->spelling);
	fuzz_require(!isinf(count->seconds) && isfinite(count->running_ns), count->spelling);
	fuzz_require(strlen(count->place) + strlen(count->pmu) + strlen(count->event) +
				     strlen(count->modifiers) <=
			     PERF_STAT_MAX_LINE,
		     count->spelling);
	return 0;
}

bool fuzz_perf_stat(const char *bytes, size_t len)
{
	struct error err = { 0 };
	const char *path;
	bool accepted = false;

	if (!fuzz_ok(perf_stat_parse("input", bytes, len, check_count, NULL, &err), &err))
		return false;
	path = fuzz_write("counts", bytes, len);
	for (size_t i = 0; i < ARRAY_SIZE(cpuids); i++) {
		CLEANUP(topdown_source_free) struct topdown_source source = { 0 };

		if (!fuzz_ok(topdown_source_from_file(path, cpuids[i], &source, &err), &err))
			continue;
		fuzz_report(VIEW_TOPDOWN, view_topdown(&source, fuzz_choice(2)));
		accepted = true;
	}
	return accepted;
}
