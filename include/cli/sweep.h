/* `ab --sweep`: each side becomes one side for each value of a knob, variable or parameter. */
#pragma once

#include "suite/request.h"

extern const struct option_group sweep_options;

bool sweep_is_given(void);
/* Does nothing without --sweep. Each value's side keeps all else that its side had. */
int sweep_sides(struct request *request, struct error *err);
