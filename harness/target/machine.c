/* What is installed on hosts. No kind of target installs anything yet. */
#include "target/target.h"

int target_restore(const struct request *request, void (*notice)(const char *text),
		   struct error *err)
{
	(void)request, (void)notice, (void)err;
	return 0;
}

int target_list_changes(const struct request *request, struct strv *changes, struct error *err)
{
	(void)request, (void)changes, (void)err;
	return 0;
}

int target_read_config(const struct side *side, struct buf *config, struct error *err)
{
	(void)side, (void)config;
	return error_set(err, FAULT_INPUT, "name a config with --config");
}
