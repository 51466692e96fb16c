/* perf.data in either format, as a profile and as a recording of `perf sched stats`. */
#include "fuzz/fuzz.h"
#include "parsers/perf_file.h"

bool fuzz_perf_data(const char *bytes, size_t len)
{
	const char *path = fuzz_write("perf.data", bytes, len);
	bool is_profile = fuzz_profile_report(path);

	return (perf_file_has_magic(bytes, len) && fuzz_schedstat_report(path, NULL)) || is_profile;
}
