// The names that macros may declare where they are used outside a function, in text that is not preprocessed.
#pragma once

#include "lib/load/arm_text.h"
#include "lib/model/index.h"
#include "lib/pp/sources.h"

// Appends them to `text->declared`, for the macros in the item's head. False if those declare nothing.
bool add_macro_declared(Sources *sources, const Stream *stream, const Item *item, ArmText *text);
