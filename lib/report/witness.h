// A witness of the trial run, for a person and for a program.
#pragma once

#include "lib/report/json.h"

// The launch, then for each group of lanes a strip that shows them and the lines that led them there.
void witness_show(const Witness *witness, Page *page);

// The same as plain lines.
char *witness_text(const Witness *witness);

json_t *witness_json(const Witness *witness);

// "warp 0, lanes 0x000000ff: waiting at ...".
char *lane_group_text(const LaneGroup *group);
