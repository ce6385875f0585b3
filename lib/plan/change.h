// A change to the source, said in terms of a stream's pieces. place.c finds the bytes for it.
#pragma once

#include "lib/model/program.h"

#define FULL_MASK "0xffffffffu"
#define ACTIVE_MASK "__activemask()"

// In a change's text a mask's name stands between NAME_START and NAME_END, so that a macro can take it as an
// argument. NAME_DECLARED goes before its declaration. Each _HELPER stands for a helper's name.
#define NAME_START "\001"
#define NAME_END "\002"
#define NAME_DECLARED "\003"
#define SPLIT_HELPER "\004"
#define BARRIER_HELPER "\005"
#define LOOP_HELPER "\006"
#define SPLIT_BODY "const unsigned yes = __ballot_sync(mask, taken); mask &= taken ? yes : ~yes;"
#define LOOP_BODY "mask = __ballot_sync(mask, taken);"
#define FULL_NAME NAME_START FULL_MASK NAME_END
#define ACTIVE_NAME NAME_START ACTIVE_MASK NAME_END

typedef enum {
    CHANGE_WRAP,      // `before` and `after` go around the pieces
    CHANGE_REPLACE,   // `before` takes their place
    CHANGE_REMOVE,    // they go, with the blanks around them
    CHANGE_STATEMENT, // lines go before and after them, each ended by a newline
    CHANGE_RENAME,    // a site's name: `before` is the new one
    CHANGE_PARAMETER, // `before` is added to the list that closes at `first`
    CHANGE_IN_STRING, // `before` replaces `length` bytes at `offset` in the file of `character`
} ChangeKind;

typedef enum { GUARD_NEVER, GUARD_IF_INLINE, GUARD_ALWAYS } Guarding;

typedef struct Change {
    ChangeKind kind;
    const Stream *stream;
    uint32_t home;        // the expansion that holds the function
    uint32_t first, last; // pieces
    uint32_t key;         // the piece that the change is about
    const char *before, *after;
    const char *old;       // what old toolkits get in place of `before`; NULL for the source as it was
    Guarding guarding;     // whether it needs a toolkit with `_sync`
    int depth;             // orders changes that start or end together
    bool guards_own_line;  // and not its whole statement
    bool is_mask;          // it only passes a mask; nothing about the control flow changes
    bool optional;         // it passes the default, and so matters only if another use of its macro does not
    bool braces;           // a statement that must become a block
    bool indents;          // its lines move one level in
    bool macro_holds_site; // its macro has a site or a call, and so is edited rather than written out
    Place directive;       // a statement's lines go before this #if, when it is set
    const Piece *character;
    uint32_t offset, length;

    // Who does without if it cannot be written.
    struct Demand *demand;
    const struct Gap *gap;
    Routine *routine;
    Family *family;
} Change;

// A change that cannot be written.
typedef struct {
    const Change *change;
    const char *why;
} Refusal;

static inline bool change_passes_default(const Change *change)
{
    return change->optional && (strstr(change->before, FULL_NAME) || strstr(change->after, FULL_NAME));
}
