/* Reading what servers and their clients leave: socket tables, and numbered lines. */
#include <arpa/inet.h>
#include <string.h>

#include "parsers/clients.h"
#include "parsers/sockets.h"
#include "support/testing.h"

/* Prints the address as the kernel does. */
static struct listeners count(const char *host, unsigned int port, unsigned int state, bool udp)
{
	bool is_v6 = strchr(host, ':') != NULL;
	struct listeners found = { 0 };
	auto_buf table = { 0 };
	uint32_t words[4];

	assert_int_equal(inet_pton(is_v6 ? AF_INET6 : AF_INET, host, words), 1);
	buf_puts(&table, "  sl  local_address rem_address   st tx_queue\n   0: ");
	for (size_t i = 0; i < (is_v6 ? 4 : 1); i++)
		buf_printf(&table, "%08X", words[i]);
	buf_printf(&table, ":%04X 00000000:1B5B %02X 00000000:00000000\n", port, state);
	sockets_count_listeners(table.data, udp, 7003, &found);
	return found;
}

static void test_listeners_are_told_apart_by_address(void **state)
{
	static const char *const near[] = { "127.0.0.1", "127.9.0.2", "::1", "::ffff:127.0.0.1" };
	static const char *const far[] = { "0.0.0.0", "1.0.0.127", "::", "::ffff:10.0.0.1" };

	for (size_t i = 0; i < ARRAY_SIZE(near); i++) {
		assert_int_equal(count(near[i], 7003, 10, false).on_loopback, 1);
		assert_int_equal(count(near[i], 7003, 10, false).elsewhere, 0);
		assert_int_equal(count(far[i], 7003, 10, false).elsewhere, 1);
	}
	assert_int_equal(count("::1", 7003, 7, true).on_loopback, 1);
	assert_int_equal(count("::1", 7004, 10, false).on_loopback, 0);
	assert_int_equal(count("::1", 7003, 6, false).on_loopback, 0); /* TIME_WAIT */
}

static int read_two(const char *head, uint64_t dropped, const char *tail, json_t *metrics)
{
	char name[] = "rate", regex[] = "^rate (.+)";
	struct metric_spec spec = {
		.metric.name = name, .regex = regex, .scale = 1, .across_clients = PICK_SUM
	};
	struct output output = { .out = { head, strlen(head), dropped, tail, strlen(tail) } };
	struct error err;

	return clients_read_metrics(&output, 2, &(struct metric_specs){ &spec, 1 }, NULL, metrics,
				    NULL, &err);
}

static void test_dropped_output_never_gives_a_stale_sum(void **state)
{
	json_auto_t *metrics = json_object();

	assert_int_equal(read_two("[1] rate 1\n[2] rate 2", 0, "0\nrate 9\n[3] rate 9\n", metrics),
			 0);
	assert_true(json_get_number(metrics, "rate") == 21);
	assert_int_equal(read_two("[1] rate 1\n", 5, "cut\n[2] rate 30\n[1] rate 4\n", metrics), 0);
	assert_true(json_get_number(metrics, "rate") == 34);
	assert_int_equal(read_two("[1] rate 1\n", 5, "[1] rate 4\n[2] rate 30\n", metrics), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_listeners_are_told_apart_by_address),
		cmocka_unit_test(test_dropped_output_never_gives_a_stale_sum),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
