// Plans the passes that bring wanted tokens into view, in as few parses as it can.
#pragma once

#include "lib/pp/preprocess.h"

typedef struct {
    Pass pass;
    WorldSet worlds;    // those that allow all its forced arms
    GHashTable *common; // Arm *: the forced ones that hold all its places. Other builds may skip the rest
    GHashTable *names;  // those that may lead to a site of another unit
} PlannedPass;

typedef struct {
    Sources *sources;
    GPtrArray *planned; // PlannedPass *
} Schedule;

PlannedPass *planned_pass_copy(const PlannedPass *planned);
void planned_pass_free(gpointer data);

// Keeps only those of its worlds that are allowed, unless none is.
void planned_pass_narrow(PlannedPass *planned, WorldSet allowed);
void planned_pass_define(PlannedPass *planned, const char *name_and_value);
// Defines the macro as 1 if `base` does not, and otherwise leaves it undefined.
void planned_pass_toggle(PlannedPass *planned, const PlannedPass *base, const char *name);

// A pass over `main` that takes the arms which hold the `count` places. It joins a planned one if it can.
PlannedPass *schedule_pass(Schedule *schedule, SourceFile *main, const Place *places, guint count);

// The same, through a chain of includes from the nearest unit, or else from the outermost file that includes
// it.
PlannedPass *schedule_through_includers(Schedule *schedule, Place place);

// Whether the file is compiled as it is, and as CUDA.
bool is_cuda_source(Sources *sources, SourceFile *file);

// Whether a current toolkit may compile the arm for a GPU, or launch a kernel from it.
bool arm_matters(Sources *sources, Outline *outline, uint32_t arm);
