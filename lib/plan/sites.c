// Writes a mask into a site, in C or in PTX, and records the verdict.
#include "lib/plan/planner.h"

void give_up_site(Planner *p, Demand *demand, const Obstacle *obstacle)
{
    if (demand->obstacle)
        return;
    demand->obstacle = obstacle;
    p->unsettled = true;
}

// False if the site needs no edit here, or can have none.
static bool accept_mask(Planner *p, Demand *demand, Mask mask)
{
    if (!mask.obstacle && demand->needs_callers && !p->plan->assumed)
        mask.obstacle = p->plan->doubt;
    if (!mask.obstacle && demand->needs_callers && p->plan->assumed)
        mask.obstacle = obstacle_at(p, demand->site->span,
                                    "nothing in the tree calls '%s', so its lanes are not known; "
                                    "--mask-params lets callers pass a mask",
                                    p->plan->assumed->name);
    if (!mask.obstacle && demand->narrows && demand->site->is_ptx)
        mask.obstacle =
            obstacle_at(p, demand->site->span,
                        "its mask may be a group's; intersect it by hand with the lanes that arrive");
    if (mask.obstacle) {
        give_up_site(p, demand, mask.obstacle);
        return false;
    }
    bool computed = !same(mask.name, FULL_NAME);
    demand->planned = true;
    demand->assumed = demand->assumed ? demand->assumed : p->plan->assumed;
    demand->doubt = demand->doubt ? demand->doubt : p->plan->doubt;
    demand->from_active_mask |= p->plan->from_active_mask;
    demand->from_callers |= computed && !mask.is_local;
    if (computed && demand->verdict != VERDICT_COMPUTED) {
        demand->verdict = VERDICT_COMPUTED;
        // Other uses of the site's macro must now be written to match.
        EACH_ITEM (Use, use, (GArray *)g_hash_table_lookup(p->program->site_uses, demand->site))
            if (demand->site->is_ptx)
                replan(p, plan_of(p, use->function->declaration->routine));
    }
    return true;
}

static Change *site_change(Planner *p, Demand *demand, Use use, ChangeKind kind, uint32_t first,
                           uint32_t last, const char *with)
{
    Change *change = change_at(p, use, kind, first, last, INT_MAX / 4);
    change->before = with;
    change->demand = demand;
    change->is_mask = true;
    change->guarding = demand->kind != DEMAND_MIGRATE ? GUARD_NEVER
                       : demand->site->is_ptx         ? GUARD_ALWAYS
                                                      : GUARD_IF_INLINE;
    return change;
}

static void migrate_call(Planner *p, Demand *demand, Use use, const char *mask)
{
    const Stream *stream = function_stream(use.function);
    const Node *node = use.node;
    const Primitive *primitive = primitive_find(piece_text(stream, node->at));
    const Piece *name = piece_at(stream, node->at), *open = piece_at(stream, node->open);
    // In parentheses, the name would escape the guard's macro.
    const uint32_t left = piece_is(stream, node->at + 1, ")") ? piece_partner(stream, node->at + 1) : NOWHERE;
    if (left + 2 >= node->at && left < node->at && node->open == node->at + 2 && !name->context) {
        site_change(p, demand, use, CHANGE_REPLACE, left, left,
                    piece_at(stream, left - 1)->kind == TOKEN_NAME &&
                            !(piece_at(stream, left)->flags & PIECE_SPACE)
                        ? " "
                        : "");
        site_change(p, demand, use, CHANGE_REPLACE, node->at + 1, node->at + 1, "");
    } else if (node->open != node->at + 1 && !(site_means(p->program, demand->site, MEANS_PROJECT) &&
                                               piece_is(stream, node->at + 1, "<"))) {
        give_up_site(p, demand,
                     obstacle_at(p, demand->site->span,
                                 "its name is not followed by its arguments; call it directly"));
        return;
    }
    Change *rename =
        site_change(p, demand, use, CHANGE_RENAME, node->at, node->at, primitive ? primitive->sync_name : "");
    // `#define SHFL __shfl` gets the mask in its definition.
    bool is_alias = name->context && open->context != name->context &&
                    !expansion_at(stream, name->context)->macro->parameters;
    if (is_alias)
        rename->after = plan_text(p, "(%s, __VA_ARGS__)", mask);
    else
        site_change(p, demand, use, CHANGE_WRAP, node->open, node->open, "")->after =
            plan_text(p, "%s, ", mask);
    const Node *argument = node->count ? node->kids[0] : NULL;
    while (argument && argument->kind == NODE_CAST && argument->first == argument->kids[0]->first)
        argument = argument->kids[0];
    if (!primitive || !primitive->bare || !argument)
        return;
    // `ballot(0.5f)` converts to bool, where `__ballot_sync` would cut to int.
    if (argument->type.kind != TYPE_BOOL &&
        !(argument->type.kind == TYPE_INTEGER && argument->type.bits <= 32)) {
        Change *to_bool = site_change(p, demand, use, CHANGE_WRAP, node->open + 1, node->close - 1, "!!(");
        to_bool->after = ")";
        to_bool->depth = 0;
    }
}

static void repair_call(Planner *p, Demand *demand, Use use, const char *mask)
{
    const Node *node = use.node;
    if (node->open == NOWHERE) {
        give_up_site(p, demand, obstacle_at(p, demand->site->span, "its arguments could not be found"));
    } else if (demand->kind == DEMAND_INSERT_MASK || !node->call->written) {
        Change *change = site_change(p, demand, use, CHANGE_WRAP, node->open, node->open, "");
        change->after = plan_text(p, node->call->written ? "%s, " : "%s", mask);
        change->optional = !node->call->written;
        if (demand->misplaced && demand->misplaced < node->count)
            site_change(p, demand, use, CHANGE_REPLACE, node->kids[demand->misplaced]->first - 1,
                        node->kids[demand->misplaced]->last, "");
    } else {
        repairs_write_site(p, demand, use, mask);
    }
}

static bool is_unevaluated(const Stream *stream, uint32_t at)
{
    for (; at > 0 && !among(piece_text(stream, at), "; { }"); at--) {
        if (piece_is(stream, at, ")"))
            at = MIN(piece_partner(stream, at), at);
        else if (piece_is(stream, at, "(") &&
                 among(piece_text(stream, at - 1), "decltype sizeof noexcept typeof __typeof__"))
            return true;
    }
    return false;
}

bool plan_unevaluated(Planner *p, Demand *demand)
{
    const Site *site = demand->site;
    const Token *token = token_at(site->place.outline, site->place.token);
    if (demand->kind != DEMAND_MIGRATE || site->is_ptx || site->tentative || token->in_directive ||
        !site->primitive || site->primitive->bare)
        return false;
    // The project's own overload would have no `_sync` form.
    EACH (Module, module, p->program->modules)
        for (const Declaration *d = module->declarations; d; d = d->next)
            if (same(d->name, token->text))
                return false;
    EACH (Module, module, p->program->modules) {
        for (uint32_t at = 0; at < module->stream->count; at++) {
            const Piece *piece = piece_at(module->stream, at);
            if (piece->text != token->text || piece_token(piece) != token)
                continue;
            if (piece->outermost || !piece_is(module->stream, at + 1, "(") ||
                !is_unevaluated(module->stream, at))
                return false;
            Change rename = {CHANGE_RENAME,   module->stream,
                             .first = at,     .last = at,
                             .key = at,       .before = site->primitive->sync_name,
                             .after = "",     .guarding = GUARD_IF_INLINE,
                             .is_mask = true, .demand = demand};
            Change mask = {
                CHANGE_WRAP,     module->stream,  .first = at + 1,         .last = at + 1,
                .key = at,       .before = "",    .after = FULL_NAME ", ", .guarding = GUARD_IF_INLINE,
                .is_mask = true, .demand = demand};
            g_ptr_array_add(p->changes, g_memdup2(&rename, sizeof rename));
            g_ptr_array_add(p->changes, g_memdup2(&mask, sizeof mask));
            return demand->never_runs = true;
        }
    }
    return false;
}

void plan_site(Planner *p, Flow *flow, Mask mask)
{
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    EACH_ITEM (Use, use, flow->calls) {
        Demand *demand = open_demand(p, use->node->call->site);
        if (demand)
            reuse_compare(p, demand, use->function, use->node->count ? use->node->kids[0] : NULL, mask.name);
        if (demand && accept_mask(p, demand, mask) &&
            g_hash_table_add(done, GUINT_TO_POINTER(use->function->declaration->variant)))
            (demand->kind == DEMAND_MIGRATE ? migrate_call : repair_call)(p, demand, *use, mask.name);
    }
}

// Replaces characters [start, end) of the text. An insertion goes after the character before it, unless the
// one after it stands closer to the opcode, outside a quoted macro argument.
static Change *edit_text(Planner *p, Demand *demand, Use use, const Asm *statement, size_t start, size_t end,
                         const char *with)
{
    const AsmCharacter *before = asm_character(statement, MAX(start, end) - 1);
    const AsmCharacter *after = start < statement->characters->len ? asm_character(statement, start) : NULL;
    bool after_is_better = after && before->piece->kind != TOKEN_STRING && after->piece->kind == TOKEN_STRING;
    const AsmCharacter *anchor = start < end || after_is_better ? after : before;
    if (!anchor || anchor->offset == NOWHERE || (start < end && before->piece != anchor->piece)) {
        give_up_site(p, demand,
                     obstacle_at(p, demand->site->span,
                                 "its text is put together in a way that leaves no place for the mask; write "
                                 "the instruction in one string"));
        return NULL;
    }
    Change *change = site_change(p, demand, use, CHANGE_IN_STRING, anchor->index, anchor->index, with);
    change->key = anchor->index;
    change->character = anchor->piece;
    change->offset = anchor->offset + (anchor == before && start == end);
    change->length = start < end ? before->offset + 1 - anchor->offset : 0;
    return change;
}

static void add_input(Planner *p, Demand *demand, Use use, const Asm *statement, const char *mask)
{
    const uint32_t *colons = statement->colons;
    uint32_t end = colons[2] == NOWHERE ? statement->close : colons[2];
    const char *separator = colons[0] == NOWHERE   ? " : : "
                            : colons[1] == NOWHERE ? " : "
                            : end == colons[1] + 1 ? " "
                                                   : ", ";
    if (colons[0] == NOWHERE && strchr(statement->text->str, '%'))
        give_up_site(p, demand,
                     obstacle_at(p, demand->site->span,
                                 "the statement has no operands, and its `%%` signs would change meaning "
                                 "with one; double them and add `::`"));
    else if (colons[1] != NOWHERE && colons[1] == colons[2])
        site_change(p, demand, use, CHANGE_REPLACE, end, end, plan_text(p, ": \"r\"(%s) :", mask));
    else
        site_change(p, demand, use, CHANGE_WRAP, end - 1, end - 1, "")->after =
            plan_text(p, "%s\"r\"(%s)", separator, mask);
}

static void write_instruction(Planner *p, Demand *demand, Use use, const Asm *statement,
                              const PtxInstruction *instruction, const char *operand)
{
    int expected = ptx_operands_expected(instruction);
    const char *text_start = statement->text->str + instruction->start;
    const char *doubled =
        instruction->malformed
            ? g_strstr_len(text_start, (gssize)(instruction->end - instruction->start), "..")
            : NULL;
    if (doubled)
        edit_text(p, demand, use, statement, (size_t)(doubled - statement->text->str),
                  (size_t)(doubled - statement->text->str) + 1, "");
    if (!instruction->sync)
        edit_text(p, demand, use, statement, instruction->opcode_end, instruction->opcode_end, ".sync");
    if (instruction->operand_count == expected - instruction->sync)
        edit_text(p, demand, use, statement, instruction->end, instruction->end,
                  plan_text(p, "%s%s", instruction->operand_count ? ", " : " ", operand));
    else if (instruction->operand_count == expected + !instruction->sync)
        edit_text(p, demand, use, statement, instruction->operands[instruction->operand_count - 1].start,
                  instruction->end, operand);
    else
        give_up_site(
            p, demand,
            obstacle_at(
                p, demand->site->span,
                "the instruction has %d operands where %d are expected; is it split over several statements?",
                instruction->operand_count, expected));
}

// `@p shfl ...;` is run by the lanes whose `p` holds, and a ballot in the text itself finds them.
static void write_predicated(Planner *p, Demand *demand, Use use, const Asm *statement,
                             const PtxInstruction *instruction, const char *operand)
{
    const char *all = statement->text->str, *guard = g_strrstr_len(all, (gssize)instruction->start, "@"),
               *end = strchr(all + instruction->end, ';');
    g_autofree char *predicate =
        g_strstrip(g_strndup(guard + 1, instruction->start - (size_t)(guard + 1 - all)));
    if (guard == all || !end || strstr(all, "taking_part") ||
        strspn(predicate, "!_%" G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS) < strlen(predicate) ||
        asm_character(statement, (size_t)(guard - all))->piece !=
            asm_character(statement, instruction->start - 1)->piece) {
        give_up_site(p, demand,
                     obstacle_at(p, demand->site->span,
                                 "its predicate cannot be read; vote on it with `vote.sync.ballot` and pass "
                                 "the result as the mask"));
        return;
    }
    demand->is_predicated = true;
    edit_text(p, demand, use, statement, (size_t)(guard - all), (size_t)(guard - all) + 1,
              plan_text(p, "{ .reg .b32 taking_part; vote.sync.ballot.b32 taking_part, %s, %s; @", predicate,
                        operand));
    write_instruction(p, demand, use, statement, instruction, "taking_part");
    edit_text(p, demand, use, statement, (size_t)(end - all), (size_t)(end - all) + 1, "; }");
}

// Such a statement is not written twice: old toolkits get another instruction, and ignore the mask operand.
static bool has_line_for_each_instruction(const Stream *stream, const Asm *statement)
{
    guint lines = 0;
    for (uint32_t at = statement->open; at <= statement->close; at++) {
        const Piece *piece = piece_at(stream, at);
        if (piece->context || piece->outermost ||
            piece->outline != piece_at(stream, statement->open)->outline ||
            piece_token(piece)->arm != piece_token(piece_at(stream, statement->open))->arm)
            return false;
        lines += piece->kind == TOKEN_STRING && piece_token(piece)->starts_line && at < statement->colons[0];
    }
    return lines > statement->instructions->len + 1;
}

static void write_asm(Planner *p, Use use, Mask mask, Demand *only)
{
    const Asm *statement = program_asm(p->program, use.function, use.node);
    Demand *with_input = NULL;
    GPtrArray *changes = only ? p->changes : p->plan->changes;
    const guint first = changes->len;
    EACH_ITEM (PtxInstruction, instruction, statement->instructions) {
        const Site *site = site_of_instruction(p->program->sites, statement, instruction);
        Demand *demand = only ? (only->site == site ? only : NULL) : open_demand(p, site);
        if (demand && !only &&
            ((instruction->predicated && demand->kind != DEMAND_MIGRATE) || instruction->after_branch))
            give_up_site(
                p, demand,
                obstacle_at(p, site->span,
                            "a predicate or a branch inside the asm text decides which lanes run it; vote on "
                            "that with `vote.sync.ballot` and pass the result as the mask"));
        else if (!demand || (!only && !accept_mask(p, demand, mask)))
            continue;
        const int operand =
            demand->kind == DEMAND_PROVE
                ? asm_operand_number(statement, instruction, ptx_operands_expected(instruction) - 1)
                : -1;
        reuse_compare(p, demand, use.function, operand < 0 ? NULL : use.node->kids[operand], mask.name);
        bool is_input = only ? !same(mask.name, FULL_NAME) : demand->verdict == VERDICT_COMPUTED;
        if (demand->kind != DEMAND_PROVE || is_input)
            (instruction->predicated && !only && !demand->obstacle ? write_predicated : write_instruction)(
                p, demand, use, statement, instruction,
                is_input ? plan_text(p, "%%%u", statement->operands->len) : "0xffffffff");
        with_input = is_input ? demand : with_input;
    }
    if (with_input)
        add_input(p, with_input, use, statement, mask.name);
    if (only || !has_line_for_each_instruction(function_stream(use.function), statement))
        return;
    for (guint i = first; i < changes->len; i++) {
        Change *change = changes->pdata[i];
        change->guards_own_line = change->kind == CHANGE_IN_STRING;
        change->guarding = change->guards_own_line ? change->guarding : GUARD_NEVER;
    }
}

void plan_asm(Planner *p, Flow *flow, Mask mask)
{
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    EACH_ITEM (Use, use, flow->calls)
        if (g_hash_table_add(done, GUINT_TO_POINTER(use->function->declaration->variant)))
            write_asm(p, *use, mask, NULL);
}

void plan_fallback(Planner *p, Demand *demand, const char *mask)
{
    const GArray *uses = g_hash_table_lookup(p->program->site_uses, demand->site);
    guint before = p->changes->len;
    const Obstacle *obstacle = demand->obstacle;
    demand->obstacle = NULL;
    for (guint i = 0; uses && i < uses->len; i++) {
        if (demand->site->is_ptx)
            write_asm(p, g_array_index(uses, Use, i), (Mask){.name = mask}, demand);
        else
            migrate_call(p, demand, g_array_index(uses, Use, i), mask);
    }
    if (demand->obstacle)
        g_ptr_array_set_size(p->changes, (gint)before);
    demand->obstacle = obstacle;
    demand->verdict = p->changes->len > before ? VERDICT_ASSUMED : VERDICT_MANUAL;
}
