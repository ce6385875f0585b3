// What the text of an #if arm spells, without preprocessing it. Answers are remembered.
#pragma once

#include "lib/model/index.h"
#include "lib/pp/sources.h"

typedef struct {
    GPtrArray *declared;  // const char *: functions, types and variables, if it stands outside a function
    GPtrArray *macros;    // const char *: those that it defines or removes
    GPtrArray *bodies;    // Macro *: those that it defines
    GPtrArray *mentioned; // const char *: every name outside its directives
    GPtrArray *included;  // SourceFile *
    GHashTable *writers;  // the name of a function that it declares -> see writable_parameters
    bool reads_y_or_z, waits, defeats_const;
    bool shapes_class; // in a class, it would add a field or an operator
    bool uses_namespace;
    bool declares_any; // a macro in it pastes more names than are listed
} ArmText;

typedef struct ArmTexts ArmTexts;

ArmTexts *arm_texts_new(Sources *sources);
void arm_texts_free(ArmTexts *texts);

// ArmText *: that of the arm, and of every file that it includes unless the set `except` holds its outline.
// Arm 0 is a whole file. Inner arms that no current toolkit compiles are left out. Free with
// g_ptr_array_unref.
GPtrArray *arm_texts_of(ArmTexts *texts, Outline *outline, uint32_t arm, GHashTable *except);

// A `mutable` member, a const_cast or a `(T *)&x`.
bool may_defeat_const(const Stream *stream, uint32_t at);

// A bit for each parameter of the function that is a reference, and not to const.
unsigned writable_parameters(const Stream *stream, const Item *function);

// Whether `threadIdx` or `blockDim`, followed by these two words, may be more than their x.
bool may_read_y_or_z(const char *word, const char *next, const char *after);

// Whether a name or an asm string may wait at a barrier of the block.
bool may_wait(const char *word);
