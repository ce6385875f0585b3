// Spells edits of a decoded string as edits of the file that holds it.
#pragma once

#include "lib/edit/edits.h"
#include "lib/files/cuda_string.h"
#include "lib/finding.h"

// The span itself, unless it lies in a string.
Span span_on_disk(Span span);

// Appends the edits (Edit) that the host needs for those of a string.
void cuda_string_spell_edits(const FileEdits *edits, GArray *host_edits);
