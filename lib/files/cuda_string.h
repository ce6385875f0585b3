// CUDA that another file holds in a string, as the compiler will get it. Each byte remembers where the host
// spells it, so that findings and edits can be moved there.
#pragma once

#include "lib/files/tree.h"

// One pair of quotes. All positions are offsets in the host.
typedef struct {
    uint32_t first, last; // of its prefix, and after its closing quote
    uint32_t start, end;  // of the text between the quotes
    bool is_raw;
    bool is_long;         // it may hold line ends
    bool is_interpolated; // an f-string
    bool after_operand;   // a value is joined in before it, as in `"a" + name + "b"`
} Quoted;

typedef struct {
    uint32_t start, end; // in the host
    int part;            // the Quoted that holds it, or -1 for a value that is joined in
} Origin;

typedef enum { FORMAT_NONE, FORMAT_PERCENT, FORMAT_BRACES } StringFormat;

typedef struct CudaString {
    SourceFile *host;
    GArray *parts; // Quoted: the literals that are joined into one text
    StringFormat format;
    unsigned later_formats; // bit F: some use of its name has format F
    bool has_function;      // it spells `__global__` or `__device__`
    bool has_uses;          // the host shows where it goes
    bool is_assembled;      // the compiler may get other text than this with values put in
    uint32_t aligned_with;  // the offset under which a part may be added on a line of its own; or 0

    // That of a unit opens with as many empty lines as come before it in the host. A placeholder stands as a
    // name with a `$`.
    GString *text;
    GArray *origins; // Origin, for each byte
    size_t top;      // where those lines end
    bool has_placeholders;
} CudaString;

void cuda_string_free(CudaString *string);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CudaString, cuda_string_free)

static inline const Origin *cuda_string_origin(const CudaString *string, size_t offset)
{
    return &g_array_index(string->origins, Origin, MIN(offset, string->origins->len - 1));
}

// Adds a named CUDA unit with the string's text, which exists only in memory. Takes the string.
SourceFile *tree_add_string(Tree *tree, CudaString *string);

// Text on which code that cannot be seen will work. It gets only edits that stay within a line.
static inline bool source_is_assembled(const SourceFile *file)
{
    return file->string ? file->string->is_assembled
                        : file->has_placeholders || is_template_name(file->real_path);
}

// The file itself, unless it is a string.
static inline SourceFile *source_on_disk(SourceFile *file)
{
    return file->string ? file->string->host : file;
}
