// Puts what the lanes stage and the planner found into words.
#pragma once

#include "rules/audit.h"

// The finding for a legacy site.
Finding *finding_for_demand(const Demand *demand, const char *hint, Program *program, const Lanes *lanes);
Finding *finding_for_problem(const Problem *problem, const Lanes *lanes);

// Adds notes from the site back to the launch, along a way on which the lanes part.
void add_partial_route(Finding *finding, const Site *site, const Lanes *lanes);

// Fills Finding.routes.
void add_routes(Finding *finding, const Site *site, const Lanes *lanes);
