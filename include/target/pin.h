/* The default of --pin follows the machine. Samples that join earlier ones follow those instead. */
#pragma once

#include "result/run.h"
#include "suite/request.h"

/* Unless the side has --pin or is no guest, sets it to what the run had. */
void pin_like(struct side *side, const struct run *run);
/* For each side of a campaign that is resumed. One that has not begun has a NULL run. */
void pin_as_begun(struct request *request, struct run *const *runs);
