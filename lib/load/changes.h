// The code that differs between builds within a function. If it can change calls or control flow, each of its
// arms gets a pass. Unless one choice causes all of it, no pass need see it in the combination that a user
// builds, and so whatever it names may be written, save where it plainly stands as an operand.
#pragma once

#include "lib/load/choices.h"

// An Item * -> its changes.
GHashTable *changes_new(void);

// The arms of a choice that stands within an item.
void changes_add_arms(GHashTable *all, Closure *c, Choice *choice);

// A use of a macro that stands for other code in another build, or for none. `use` is of no macro where this
// build lacks it. `cause` is NULL for a default, whose other definitions cannot be seen.
void changes_add_use(GHashTable *all, Closure *c, Item *item, Choice *cause, const Expansion *use);

// Gives the function a pass for each arm of the choice.
void choice_reshapes(const Closure *c, Choice *choice, Item *item);

// False if the item has none. Otherwise sets its facts about what no pass has seen.
bool changes_apply(GHashTable *all, Closure *c, const Item *item, const GPtrArray *choices);
