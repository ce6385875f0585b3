#include "rules/review.h"
#include "lib/cuda/prefilter.h"
#include "lib/edit/in_strings.h"
#include "lib/pp/suppression.h"
#include "lib/strings/strings.h"
#include "rules/hazard_rules.h"
#include "rules/hints.h"
#include "rules/reasons.h"
#include "rules/text_rules.h"

static bool reports(const Review *r, RuleId rule, Span span)
{
    return r->request->settings->enabled_rules >> rule & 1 && !is_suppressed(rule, span) &&
           !(span.file->string && is_suppressed(rule, span_on_disk(span)));
}

static bool reports_at(const Review *r, RuleId rule, Use use)
{
    return use_span(use).file && use_span(use).file->named && reports(r, rule, use_span(use));
}

static bool reports_exchange(const Review *r, const Exchange *exchange)
{
    // The fault may be a kernel's, that uses a helper twice.
    const Access *later = &exchange->later;
    const bool is_caused_here = later->call.node && reports_at(r, RULE_IMPLICIT_WARP_SYNC, later->call) &&
                                later->call.node != exchange->earlier.call.node &&
                                use_span(later->use).file &&
                                reports(r, RULE_IMPLICIT_WARP_SYNC, use_span(later->use));
    return (is_caused_here || reports_at(r, RULE_IMPLICIT_WARP_SYNC, later->use)) &&
           (exchange->between_warps || !only_runs_in_lockstep(r->program, exchange->later.use));
}

static bool is_aside(const Request *request, RuleId rule)
{
    return request->edits_only &&
           rule_get(rule)->edits > (request->settings->repair ? EDITS_WITH_REPAIR : EDITS_ALWAYS);
}

static unsigned rules_to_run(const Request *request)
{
    unsigned rules = request->settings->enabled_rules;
    for (RuleId id = 0; id < RULE_COUNT && request->skips_asides; id++)
        if (is_aside(request, id))
            rules &= ~(1U << id);
    return rules;
}

static Span guard_span(const BrokenGuard *guard)
{
    uint32_t start = token_at(guard->outline, guard->first)->offset;
    return (Span){guard->outline->file, start, token_end(token_at(guard->outline, guard->last)) - start};
}

static void choose_files(Review *r)
{
    unsigned hints = HINT_WARP | (r->shared_memory ? HINT_SHARED : 0);
    g_autoptr(GHashTable) chosen = g_hash_table_new(NULL, NULL);
    for (guint i = 0, named = r->program->sources->tree->files->len; i < named; i++) {
        SourceFile *file = r->program->sources->tree->files->pdata[i];
        if (!file->named || file->language != LANGUAGE_C_FAMILY)
            continue;
        // A change to a caller can break a mask in a header that it includes.
        bool calls = r->request->audit_all_files && looks_like_cuda(r->program->sources, file);
        g_autoptr(GPtrArray) below = calls ? sources_below(r->program->sources, file) : g_ptr_array_new();
        g_ptr_array_add(below, file);
        EACH (SourceFile, one, below)
            if (one->hints & (one->named ? hints : HINT_WARP) && sources_outline(r->program->sources, one) &&
                g_hash_table_add(chosen, one))
                g_ptr_array_add(r->files, one);
    }
}

// A command that edits audits a tree only if there is something to migrate. Otherwise that is for `check`. Of
// a name that may be a shim or the project's own, only the parse tells.
static void scan_sites(Review *r)
{
    const Request *request = r->request;
    r->audits = !request->edits_only || request->skips_asides || request->settings->repair ||
                request->settings->pedantic;
    EACH (SourceFile, file, r->files)
        sites_scan(r->program->sites, file->outline);
    EACH (Site, site, r->program->sites->all)
        r->audits |=
            !site->has_mask && !site->kept && !site->tentative && site->span.file->named &&
            !(site->primitive && sources_definitions(r->program->sources, site->primitive->name)->len);
}

bool review_leaves_files_out(const Review *r)
{
    bool has_work = false;
    EACH (SourceFile, file, r->files)
        has_work |= r->shared_memory && file->hints & HINT_SHARED;
    EACH (Site, site, r->program->sites->all)
        has_work |= r->audits_masks && site->has_mask && !site->kept && site->span.file->named;
    return has_work && !r->audits;
}

static bool spells_warp_primitive(const Outline *outline)
{
    for (const Token *token = outline->tokens; token < outline->tokens + outline->count; token++) {
        const Primitive *primitive = primitive_find(token->text);
        if (primitive ? !primitive->bare : strstr(token->text, "shfl") || strstr(token->text, "vote."))
            return true;
    }
    return false;
}

// A test of __CUDACC_VER__ stops the build.
static bool mends_guards(const Review *r)
{
    return r->request->settings->repair || r->request->settings->port;
}

// This comes first: a mended guard decides which arms are live.
static void check_guards(Review *r)
{
    bool uses_warps = r->request->settings->port;
    EACH (SourceFile, file, r->files)
        uses_warps = uses_warps || (file->named && spells_warp_primitive(file->outline));
    EACH (SourceFile, file, uses_warps ? r->program->sources->tree->files : NULL)
        if (file->named && file->language == LANGUAGE_C_FAMILY && !file->string &&
            file->hints & HINT_VERSION && sources_outline(r->program->sources, file) &&
            file->outline->conflict == NOWHERE)
            find_broken_guards(r->program->sources, file->outline, r->guards);
    for (guint i = r->guards->len; i-- > 0;) {
        const BrokenGuard *guard = r->guards->pdata[i];
        if (!reports(r, RULE_BROKEN_GUARD, guard_span(guard)))
            g_ptr_array_remove_index(r->guards, i);
    }
    if (mends_guards(r))
        mend_guards(r->program->sources, r->guards);
}

static Demand *add_demand(GPtrArray *demands, Site *site, DemandKind kind)
{
    Demand demand = {.site = site, .kind = kind};
    g_ptr_array_add(demands, g_memdup2(&demand, sizeof demand));
    return demands->pdata[demands->len - 1];
}

static void add_finding(Review *r, Finding *finding, const Site *site)
{
    if (site && r->request->explain)
        add_routes(finding, site, r->lanes);
    finding->is_aside = is_aside(r->request, finding->rule);
    g_ptr_array_add(r->findings, finding);
}

// Whether it lies in a legacy overload that has its `_sync` form already, and that nothing else calls.
static bool is_superseded(const Review *r, const Site *site)
{
    const GArray *uses = g_hash_table_lookup(r->program->site_uses, site);
    for (guint i = 0; uses && i < uses->len; i++) {
        const Declaration *overload = g_array_index(uses, Use, i).function->declaration;
        if (!primitive_find(overload->name) || family_of(overload)->unknown_callers ||
            !has_sync_twin(overload))
            return false;
        EACH_ITEM (Use, caller, overload->routine->callers)
            if (!same(caller->function->declaration->name, overload->name))
                return false;
    }
    return uses && uses->len;
}

static void sort_legacy_sites(Review *r)
{
    EACH (Site, site, r->program->sites->all) {
        bool unseen =
            !g_hash_table_contains(r->program->analysed, token_at(site->place.outline, site->place.token)) &&
            !site->kept;
        bool to_cuda = site_means(r->program, site, MEANS_CUDA);
        if (site->has_mask || !site->span.file->named ||
            (site->tentative && !to_cuda && (site->is_ptx || site->handed_on || !unseen)) ||
            !reports(r, site_rule(site), site->span))
            continue;
        const char *kept =
            site->kept ? site->kept
            : is_superseded(r, site)
                ? "it is in an overload that has a `_sync` form, and that no CUDA build calls"
            : to_cuda                                     ? NULL
            : site_means(r->program, site, MEANS_PROJECT) ? "it calls the project's own function of that name"
            : site_means(r->program, site, MEANS_DECLARATION) ? "it declares the project's own function"
            : g_hash_table_contains(r->program->macro_sites, site)
                ? "it uses the project's own macro of that name"
                : NULL;
        if (!kept) {
            add_demand(r->demands, site, DEMAND_MIGRATE);
            continue;
        }
        Finding *finding = finding_new(site_rule(site), SEVERITY_NOTE, site->span,
                                       g_strdup_printf("%.*s stays as it is: %s", (int)site->span.length,
                                                       site->span.file->text + site->span.offset, kept));
        finding->verdict = VERDICT_KEPT;
        add_finding(r, finding, site);
    }
}

// A named unit may also set the constants of a launch that a header spells.
static bool passes_named_file(const Step *route)
{
    for (; route; route = route->previous) {
        const SourceFile *file = route->function ? declaration_file(route->function->declaration) : NULL;
        if (file &&
            (file->named || (route->kind == STEP_LAUNCH && function_stream(route->function)->main->named)))
            return true;
    }
    return false;
}

static bool reaches_from_named_file(const Problem *problem)
{
    if (problem->route)
        return passes_named_file(problem->route);
    EACH (Note, note, problem->notes)
        if (note->span.file->named)
            return true;
    const SourceFile *file = declaration_file(problem->root->declaration);
    return (file && file->named) ||
           (problem->launch.node && function_stream(problem->launch.function)->main->named);
}

static gint by_priority(gconstpointer a, gconstpointer b)
{
    const Problem *x = *(Problem *const *)a, *y = *(Problem *const *)b;
    return x->severity != y->severity ? (int)y->severity - (int)x->severity
                                      : rule_get(x->rule)->priority - rule_get(y->rule)->priority;
}

// From sm_70 on, lanes that make the same call with the same mask meet, though they are in different arms.
static bool is_legal_pairing(const Review *r, const Problem *problem)
{
    const MaskRecord *record = masks_record(r->audit->masks, problem->site);
    return record && record->pairs && !record->hangs && problem->route &&
           (problem->rule == RULE_MASK_TOO_WIDE || problem->rule == RULE_READS_ABSENT_LANE);
}

// The first note of a witness is the test at which the lanes diverge.
static bool has_same_test(const Problem *a, const Problem *b)
{
    const Note *ours = a->notes->len ? a->notes->pdata[0] : NULL,
               *theirs = b->notes->len ? b->notes->pdata[0] : NULL;
    return ours && theirs && ours->span.file == theirs->span.file && ours->span.offset == theirs->span.offset;
}

// What is wrong with a mask is said once, by the rule that is most to the point.
static void choose_problems(Review *r)
{
    g_autoptr(GHashTable) judged = g_hash_table_new(NULL, NULL);
    g_ptr_array_sort(r->audit->problems, by_priority);
    EACH (Problem, problem, r->audit->problems) {
        Site *site = problem->site;
        bool in_scope = problem->span.file->named || (r->request->audit_all_files && site && site->has_mask &&
                                                      reaches_from_named_file(problem));
        // The lanes that it reads are absent only from the mask.
        const Problem *first = g_hash_table_lookup(judged, site);
        const bool follows = first && problem->rule == RULE_READS_ABSENT_LANE &&
                             (first->rule == RULE_MASK_OMITS_CALLER ||
                              (first->rule == RULE_MASK_TOO_WIDE && has_same_test(first, problem) &&
                               !r->request->settings->repair));
        const bool is_other_call =
            first && first->rule == problem->rule && problem->call.file && !r->request->settings->repair;
        const bool is_of_mask = site && rule_get(problem->rule)->priority;
        if (!in_scope || is_legal_pairing(r, problem) || follows || (is_of_mask && first && !is_other_call))
            continue;
        if (is_of_mask)
            g_hash_table_insert(judged, site, problem);
        if (site)
            g_hash_table_add(r->blamed, site);
        if (reports(r, problem->rule, problem->span) &&
            !(problem->call.file && is_suppressed(problem->rule, problem->call)))
            g_ptr_array_add(r->problems, problem);
    }
}

static bool takes_parameter(const Review *r, const Site *site)
{
    const GArray *uses = g_hash_table_lookup(r->program->site_uses, site);
    return uses && uses->len && repairs_is_parameter(g_array_index(uses, Use, 0));
}

// A mask that is not one constant may be right for some callers, and those keep it.
static void demand_repair(Review *r, Problem *problem)
{
    const MaskRecord *record = masks_record(r->audit->masks, problem->site);
    bool of_lanes = problem->rule == RULE_MASK_TOO_WIDE || problem->rule == RULE_MASK_OMITS_CALLER;
    bool varies = of_lanes && !record->is_constant;
    if (record->pairs || (varies && problem->rule == RULE_MASK_OMITS_CALLER && record->suits_some &&
                          !takes_parameter(r, problem->site)))
        return;
    EACH_ITEM (Use, use, (GArray *)g_hash_table_lookup(r->program->site_uses, problem->site))
        if (problem->rule == RULE_ACTIVEMASK_AS_MASK &&
            !repairs_can_replace_active_mask(*use, record->may_be_group))
            return;
    Demand *demand = add_demand(r->demands, problem->site, problem->repair);
    demand->misplaced = problem->misplaced;
    demand->needs_callers = problem->rule == RULE_ACTIVEMASK_AS_MASK;
    demand->narrows = problem->rule == RULE_MASK_TOO_WIDE && !mask_is_full(record);
    demand->blamed_calls =
        varies || (problem->rule == RULE_ACTIVEMASK_AS_MASK && takes_parameter(r, problem->site))
            ? record->blamed_calls
            : NULL;
}

// Code that we do not have is no reason for doubt: it would put every mask near it under suspicion.
static void prove_masks(Review *r)
{
    const bool pedantic = r->request->settings->pedantic;
    if (r->request->edits_only && !pedantic)
        return;
    const Masks *masks = r->audit->masks;
    g_hash_table_unref(r->unproved);
    r->unproved = proofs_make(r->program, r->lanes, masks, r->blamed, &r->counts);
    EACH (Site, site, pedantic ? r->program->sites->all : NULL) {
        const MaskRecord *record = masks_record(masks, site);
        if (!record || !g_hash_table_contains(r->unproved, site))
            continue;
        bool is_full = mask_is_full(record);
        if ((is_full ? record->pairs || !masks_lanes_may_lack(masks, record) : !record->may_omit) ||
            !reports(r, is_full ? RULE_MASK_TOO_WIDE : RULE_MASK_OMITS_CALLER, site->span))
            continue;
        g_ptr_array_add(r->doubted, site);
        if (r->request->settings->repair && is_full)
            add_demand(r->demands, site, DEMAND_PROVE);
    }
}

static Span cause_span(const Finding *finding)
{
    return finding->cause ? ((const Note *)finding->notes->pdata[finding->cause - 1])->span : (Span){0};
}

// The sites behind one test stand or fall together, so the first speaks for the rest.
static bool joins_earlier_doubt(const Review *r, const Finding *finding)
{
    const Span test = cause_span(finding);
    bool may_join = test.file && !r->request->settings->repair && !r->request->explain;
    EACH (Finding, earlier, may_join ? r->findings : NULL) {
        if (cause_span(earlier).file == test.file && cause_span(earlier).offset == test.offset &&
            earlier->span.file == finding->span.file && same(earlier->message, finding->message)) {
            note_add(earlier->notes, finding->span, g_strdup("the same holds for this mask"));
            return true;
        }
    }
    return false;
}

static void report_doubts(Review *r)
{
    EACH (Site, site, r->doubted) {
        bool is_full = mask_is_full(masks_record(r->audit->masks, site));
        Finding *finding = finding_new(
            is_full ? RULE_MASK_TOO_WIDE : RULE_MASK_OMITS_CALLER, SEVERITY_WARNING, site->span,
            g_strdup(is_full ? "the full mask cannot be proved right: only some lanes may arrive"
                             : "the mask cannot be proved right: lanes that it leaves out may arrive"));
        finding->may_have_repair = is_full;
        add_partial_route(finding, site, r->lanes);
        if (joins_earlier_doubt(r, finding)) {
            finding_free(finding);
            continue;
        }
        EACH (Demand, demand, r->demands) {
            finding->fixed |= demand->site == site && demand->verdict == VERDICT_COMPUTED;
            if (demand->site == site && demand->obstacle)
                note_add(finding->notes, demand->obstacle->span.file ? demand->obstacle->span : site->span,
                         g_strdup_printf("it cannot be repaired: %s", demand->obstacle->reason));
        }
        add_finding(r, finding, site);
    }
}

static Finding *note_for_sound_site(const Review *r, Site *site)
{
    bool is_proved = masks_record(r->audit->masks, site) && site->span.file->named &&
                     !g_hash_table_contains(r->unproved, site);
    const char *reason = g_hash_table_lookup(r->unproved, site);
    Finding *finding =
        finding_new(RULE_MASK_TOO_WIDE, SEVERITY_NOTE, site->span,
                    is_proved ? g_strdup("this mask is proved right")
                              : g_strconcat("nothing shows this mask to be wrong",
                                            reason ? ", and it is not proved: " : "", reason, NULL));
    finding->assumptions = is_proved ? GPOINTER_TO_INT(g_hash_table_lookup(r->lanes->assumed, site)) : 0;
    return finding;
}

// False, and the finding is freed, if another site of the callee has spoken for that call.
static bool move_to_call(const Review *r, Finding *finding, Span call)
{
    EACH (Finding, earlier, r->findings) {
        if (earlier->rule == finding->rule && earlier->span.file == call.file &&
            earlier->span.offset == call.offset) {
            finding_free(finding);
            return false;
        }
    }
    for (guint i = finding->notes->len; i-- > 0;) {
        const Span span = ((const Note *)finding->notes->pdata[i])->span;
        if (span.file == call.file && span.offset == call.offset)
            g_ptr_array_remove_index(finding->notes, i);
    }
    note_add(finding->notes, finding->span, g_strdup("the mask is here"));
    finding->span = call;
    return true;
}

static void report_problems(Review *r, Rewriter *rewriter)
{
    EACH (Problem, problem, r->problems) {
        Finding *finding = finding_for_problem(problem, r->lanes);
        finding->may_have_repair = problem->repairable && problem->span.file->named;
        // A repair is made at the site, and blamed there.
        if (problem->call.file && !r->request->settings->repair && !r->request->explain &&
            !move_to_call(r, finding, problem->call))
            continue;
        finding->fixed = problem->replacement && finding->may_have_repair && r->request->settings->repair;
        if (finding->fixed)
            rewriter_replace(rewriter, problem->replaced.file->outline, problem->replaced.offset,
                             problem->replaced.length, problem->replacement);
        EACH (Demand, demand, problem->repairable ? r->demands : NULL) {
            finding->fixed |= demand->site == problem->site && !demand->obstacle;
            if (demand->site == problem->site && demand->obstacle)
                note_add(finding->notes, demand->obstacle->span.file ? demand->obstacle->span : problem->span,
                         g_strdup_printf("it cannot be repaired: %s", demand->obstacle->reason));
        }
        add_finding(r, finding, problem->site);
    }
    EACH (BrokenGuard, guard, r->guards) {
        Span span = guard_span(guard);
        Finding *finding = finding_new(RULE_BROKEN_GUARD, guard->severity, span, g_strdup(guard->message));
        finding->fixed = mends_guards(r) && guard->replacement;
        finding->may_have_repair = guard->replacement != NULL;
        if (finding->fixed)
            rewriter_replace(rewriter, guard->outline, span.offset, span.length, guard->replacement);
        add_finding(r, finding, NULL);
    }
}

static void report_exchange(Review *r, const Exchange *exchange)
{
    Finding *finding = finding_for_exchange(exchange);
    const Obstacle *obstacle = r->adds_barriers && exchange_takes_barrier(exchange)
                                   ? barriers_obstacle(r->barriers, exchange)
                                   : NULL;
    finding->fixed = r->adds_barriers && exchange_takes_barrier(exchange) && !obstacle;
    finding->may_have_repair = !r->adds_barriers && exchange_takes_barrier(exchange);
    finding->barriers = finding->fixed ? barriers_places(r->barriers, exchange) : NULL;
    if (finding->fixed && barriers_assume(r->barriers, exchange)) {
        g_autofree char *message = finding->message;
        finding->message =
            g_strconcat(message, "; the barrier's mask is assumed, as not all callers are seen", NULL);
    }
    if (obstacle)
        note_add(finding->notes, obstacle->span.file ? obstacle->span : finding->span,
                 g_strdup_printf("it cannot be repaired: %s", obstacle->reason));
    add_finding(r, finding, NULL);
}

static void report_hazards(Review *r)
{
    EACH (Exchange, exchange, r->hazards->exchanges)
        if (reports_exchange(r, exchange))
            report_exchange(r, exchange);
    EACH_ITEM (MissedBarrier, barrier, r->hazards->divergent_barriers)
        if (reports_at(r, RULE_DIVERGENT_BARRIER, barrier->use))
            add_finding(r, finding_for_divergent_barrier(barrier), NULL);
}

// So that whoever calls it later learns what its masks rest on.
static void comment_on_assumed_helpers(const Review *r, Rewriter *rewriter)
{
    g_autoptr(GPtrArray) helpers = g_ptr_array_new();
    EACH (Demand, demand, r->demands) {
        const GArray *uses = g_hash_table_lookup(r->program->site_uses, demand->site);
        if (demand->verdict != VERDICT_ASSUMED || demand->obstacle || demand->from_active_mask || !uses ||
            (demand->doubt && demand->doubt->is_within))
            continue;
        EACH_ITEM (Use, use, uses)
            g_ptr_array_add(helpers, use->function->declaration);
    }
    EACH (Gap, gap, r->barriers->chosen)
        if (g_hash_table_contains(r->barriers->assumed, gap))
            g_ptr_array_extend(helpers, gap->hosts, NULL, NULL);
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    EACH (Declaration, helper, helpers)
        if (!helper->is_kernel && !helper->is_lambda && !is_probe(helper) &&
            g_hash_table_add(done, (Token *)body_token(helper)))
            rewriter_comment_on(rewriter, helper, "Assumes that all 32 lanes of a warp call it together.");
}

static void report_the_rest(Review *r)
{
    g_autoptr(GHashTable) hints = hints_at_blocks(r->program, r->lanes, r->demands);
    EACH (Demand, demand, r->demands)
        if (demand->kind == DEMAND_MIGRATE)
            add_finding(r,
                        finding_for_demand(demand, g_hash_table_lookup(hints, demand), r->program, r->lanes),
                        demand->site);
    EACH (Site, site, r->program->sites->all)
        if (r->request->explain ? site->has_mask && site_means(r->program, site, MEANS_CUDA) &&
                                      !g_hash_table_contains(r->blamed, site)
                                : r->request->lists_unjudged && g_hash_table_contains(r->unproved, site))
            add_finding(r, note_for_sound_site(r, site), site);
}

// A fragment has no place for a guard.
static void fall_back(const Review *r, Rewriter *rewriter, const EmbeddedSite *site)
{
    Finding *finding = site->finding;
    const Fallback fallback = r->request->settings->fallback;
    const bool is_ptx = finding->rule == RULE_LEGACY_PTX;
    if (!fallback || !site->mask_at || (is_ptx && fallback != FALLBACK_FULL))
        return;
    Outline *outline = sources_outline(r->program->sources, finding->span.file);
    rewriter_replace(rewriter, outline, site->name_end, 0, is_ptx ? ".sync" : "_sync");
    rewriter_replace(rewriter, outline, site->mask_at, 0,
                     is_ptx                      ? ", 0xffffffff"
                     : fallback == FALLBACK_FULL ? FULL_MASK ", "
                                                 : "__activemask(), ");
    g_free(finding->message);
    finding->message =
        g_strdup_printf("%.*s takes %s, with no version guard, only because --fallback says so: its string "
                        "holds no whole function",
                        (int)finding->span.length, finding->span.file->text + finding->span.offset,
                        fallback == FALLBACK_FULL ? "the full mask" : "`__activemask()`");
    finding->verdict = VERDICT_ASSUMED;
    finding->severity = SEVERITY_WARNING;
    finding->fixed = true;
}

static void report_embedded_sites(Review *r, Rewriter *rewriter)
{
    g_autoptr(GArray) embedded = g_array_new(FALSE, FALSE, sizeof(EmbeddedSite));
    Tree *tree = r->program->sources->tree;
    g_autoptr(GPtrArray) files = tree_other_texts(tree);
    EACH (SourceFile, file, tree->files)
        if (file->language != LANGUAGE_OTHER)
            g_ptr_array_add(files, file);
    EACH (SourceFile, file, files) {
        const unsigned calls = file->named && file->hints & HINT_WARP
                                   ? find_embedded_sites(r->program->sites, file, embedded)
                                   : 0;
        g_autofree char *note = calls
                                    ? g_strdup_printf("%s: %u warp call%s in text that could not be analysed",
                                                      file->path, calls, calls == 1 ? "" : "s")
                                    : NULL;
        r->counts.unread += calls;
        if (note && !g_ptr_array_find_with_equal_func(tree->skipped, note, g_str_equal, NULL))
            g_ptr_array_add(tree->skipped, g_steal_pointer(&note));
    }
    EACH_ITEM (EmbeddedSite, site, embedded) {
        if (!reports(r, site->finding->rule, site->finding->span)) {
            finding_free(site->finding);
            continue;
        }
        fall_back(r, rewriter, site);
        add_finding(r, site->finding, NULL);
    }
}

Review *review_new(Program *program, const Request *request, GPtrArray *findings)
{
    Review *r = g_new(Review, 1);
    unsigned rules = rules_to_run(request);
    *r = (Review){.program = program,
                  .request = request,
                  .findings = findings,
                  .audit = audit_new(program, rules),
                  .files = g_ptr_array_new(),
                  .guards = g_ptr_array_new_with_free_func(broken_guard_free),
                  .demands = g_ptr_array_new_with_free_func(g_free),
                  .doubted = g_ptr_array_new(),
                  .unproved = g_hash_table_new(NULL, NULL),
                  .problems = g_ptr_array_new(),
                  .blamed = g_hash_table_new(NULL, NULL)};
    for (RuleId id = 0; id < RULE_COUNT; id++) {
        r->shared_memory |= rules >> id & 1 && rule_get(id)->needs_shared_memory;
        r->audits_masks |= request->settings->enabled_rules >> id & 1 &&
                           (rule_get(id)->watch || rule_get(id)->needs_shared_memory);
    }
    choose_files(r);
    check_guards(r);
    scan_sites(r);
    return r;
}

void review_free(Review *r)
{
    GPtrArray *arrays[] = {r->files, r->guards, r->demands, r->doubted, r->problems};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_ptr_array_unref(arrays[i]);
    g_hash_table_unref(r->blamed);
    g_hash_table_unref(r->unproved);
    audit_free(r->audit);
    g_clear_pointer(&r->barriers, barriers_free);
    g_clear_pointer(&r->hazards, hazards_free);
    g_free(r);
}

GPtrArray *review_find_hazards(Review *r, const Lanes *lanes, const HazardMemo *hazard_memo)
{
    r->lanes = lanes;
    sort_legacy_sites(r);
    // Code with legacy calls was written for lockstep, and migrating it is what exposes its races.
    r->adds_barriers = r->request->settings->repair || (r->request->makes_edits && r->demands->len);
    r->hazards = r->shared_memory ? hazards_find(lanes, hazard_memo, r->adds_barriers) : NULL;
    r->barriers = barriers_new(r->hazards);
    r->barriers->may_assume = r->demands->len > 0;
    EACH (Exchange, exchange, r->hazards && r->adds_barriers ? r->hazards->exchanges : NULL)
        if (exchange_takes_barrier(exchange) && reports_exchange(r, exchange))
            g_ptr_array_add(r->barriers->exchanges, exchange);
    barriers_choose(r->barriers);
    GPtrArray *hosts = g_ptr_array_new();
    EACH (Gap, gap, r->barriers->chosen)
        g_ptr_array_extend(hosts, gap->routines, NULL, NULL);
    return hosts;
}

void review_demand_masks(Review *r)
{
    audit_seek_witnesses(r->audit, r->lanes);
    choose_problems(r);
    EACH (Problem, problem, r->request->settings->repair ? r->problems : NULL)
        if (problem->repairable && !problem->replacement && problem->span.file->named)
            demand_repair(r, problem);
    prove_masks(r);
}

void review_report(Review *r, Rewriter *rewriter)
{
    report_doubts(r);
    report_problems(r, rewriter);
    if (r->hazards)
        report_hazards(r);
    report_the_rest(r);
    comment_on_assumed_helpers(r, rewriter);
    report_embedded_sites(r, rewriter);
    g_ptr_array_sort(r->findings, finding_order);
}
