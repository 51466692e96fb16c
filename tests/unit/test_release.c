#include "parsers/release.h"
#include "support/testing.h"

static int order(const char *a, const char *b)
{
	struct release left = release_parse(a), right = release_parse(b);

	return release_compare(&left, &right);
}

static void assert_ascending(const char *const *releases)
{
	for (size_t i = 0; releases[i]; i++) {
		for (size_t j = i + 1; releases[j]; j++) {
			if (order(releases[i], releases[j]) >= 0 ||
			    order(releases[j], releases[i]) <= 0)
				fail_msg("%s is not before %s", releases[i], releases[j]);
		}
	}
}

#define ASCENDING(...) assert_ascending((const char *const[]){ __VA_ARGS__, NULL })

static void mainline_follows_its_tags(void **state)
{
	ASCENDING("", "2.6.32.9", "2.6.32.71", "6.9.0", "6.9.12", "6.10.0-rc1", "6.10.0-rc2",
		  "6.10.0-rc2-00120-g000000000000-dirty", "6.10.0-rc2-next-20240607", "6.10.0-rc10",
		  "6.10.0", "6.10.0-12345-g1234567", "v6.10.1", "7.0", "99999999999999999999999");
}

static void distributions_follow_their_numbers(void **state)
{
	ASCENDING("6.1.0-9-amd64", "6.1.0-18-amd64", "6.10-rc3-amd64", "6.10.3-amd64",
		  "6.12.38+deb12-amd64", "6.12.38+deb13-amd64");
	ASCENDING("5.14.0-70.13.1.el9_0.x86_64", "5.14.0-70.101.1.el9_0.x86_64",
		  "5.14.0-427.el9.x86_64");
	ASCENDING("6.10.0-0.rc0.20240515git1b294a1f3561.2.fc41.x86_64",
		  "6.10.0-0.rc7.58.fc41.x86_64", "6.10.0-15.fc41.x86_64");
	ASCENDING("6.10.0-061000rc3-generic", "6.10.0-061000-generic");
	ASCENDING("6.9.0", "6.9.0-src2", "6.9.0-src10");
}

static void words_hashes_and_commit_counts_have_no_order(void **state)
{
	assert_int_equal(order("6.10.0-base", "6.10.0-patched"), 0);
	assert_int_equal(order("6.10.0-g1234567abcde", "6.10.0-g9abcdef01234-dirty"), 0);
	assert_int_equal(order("6.10.0-00003-g1234567", "6.10.0-00120-g7654321"), 0);
	assert_int_equal(order("6.10.0+", "6.10.0-00120-g7654321-dirty"), 0);
	assert_int_equal(order("6.10.0-1.g1234567-default", "6.10.0-1.g7654321-default"), 0);
	assert_int_equal(order("6.10", "6.10.0"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(mainline_follows_its_tags),
		cmocka_unit_test(distributions_follow_their_numbers),
		cmocka_unit_test(words_hashes_and_commit_counts_have_no_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
