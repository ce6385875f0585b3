// The rules that put what the lockstep runs have shown into words.
#pragma once

#include "lib/hazards/hazards.h"

Finding *finding_for_exchange(const Exchange *exchange);
Finding *finding_for_divergent_barrier(const MissedBarrier *barrier);
