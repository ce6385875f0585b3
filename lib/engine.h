// The pipeline from files to findings and edits. It prints nothing and writes nothing.
#pragma once

#include "lib/edit/edits.h"
#include "lib/request.h"
#include "lib/result.h"

// NULL with an error if libclang is needed and missing, or an input that the settings name is bad.
Result *engine_run(Tree *tree, const Request *request, GError **error);
