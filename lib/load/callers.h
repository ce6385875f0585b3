#pragma once

#include "lib/load/closure.h"

// Whether the item seems to call one of the functions of that name that lead to a site.
bool looks_like_call(const Closure *closure, const Mention *use);
