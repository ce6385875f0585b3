#pragma once

// Each unit has its own.
static texture<float> per_unit;

float read_in_other_unit(const float *cells);
