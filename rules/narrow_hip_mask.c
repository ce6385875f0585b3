// HIP's `_sync` functions take a mask of 64 bits, and assert that they get one.
#include "lib/model/index.h"
#include "lib/pp/worlds.h"
#include "rules/audit.h"

// A file that keeps legacy calls beside a test for HIP has its own way there.
static bool is_written_for_hip(const Outline *outline)
{
    bool tests_for_hip = false, has_legacy_call = false;
    for (const Token *token = outline->tokens; token < outline->tokens + outline->count; token++) {
        const Primitive *primitive = primitive_find(token->text);
        if (token->in_directive && strstr(token->text, "hip_runtime"))
            return true;
        tests_for_hip |= among(token->text, "__HIP_PLATFORM_AMD__ __HIP_PLATFORM_HCC__ __HIPCC__ USE_ROCM");
        has_legacy_call |= primitive && primitive->sync_name && !primitive->bare;
    }
    return (tests_for_hip && !has_legacy_call) || g_str_has_suffix(outline->file->path, ".hip");
}

static bool hip_may_compile(Sources *sources, const Piece *piece)
{
    return arm_worlds(sources, piece->outline, piece_token(piece)->arm) & worlds_of(WORLD_HIP);
}

// Whether HIP sees this very text, and no macro of the project's can give it another.
static bool is_same_for_hip(Sources *sources, const Stream *stream, uint32_t first, uint32_t last)
{
    for (uint32_t at = first; at <= last; at++) {
        const Piece *piece = piece_at(stream, at);
        for (; piece->context; piece = &expansion_at(stream, piece->context)->name)
            if (!hip_may_compile(sources, piece) ||
                sources_definitions(sources, expansion_at(stream, piece->context)->name.text)->len != 1)
                return false;
        if (!hip_may_compile(sources, piece))
            return false;
    }
    return true;
}

// A project that defines the primitive for HIP has seen to the mask.
static bool is_defined_for_hip(Sources *sources, const char *name)
{
    EACH (Macro, macro, sources_definitions(sources, name))
        if (arm_worlds(sources, macro->outline, token_at(macro->outline, macro->name)->arm) &
            worlds_of(WORLD_HIP))
            return true;
    return false;
}

static bool is_declared_narrow(Sources *sources, const Stream *stream, uint32_t name)
{
    return among(piece_text(stream, name - 1), "unsigned int uint32_t") &&
           is_same_for_hip(sources, stream, name - 1, name - 1);
}

// A literal, or a variable whose type is spelled so.
static bool has_32_bits(Sources *sources, const Function *function, const Node *mask)
{
    const Stream *stream = function_stream(function);
    for (int i = 1; mask->first == mask->last && i < function->variable_count; i++)
        if (function->variables[i].name == piece_text(stream, mask->first))
            return is_declared_narrow(sources, stream, function->variables[i].at) && mask->type.bits == WARP;
    const GPtrArray *definers =
        index_definers(function->declaration->module->index, piece_text(stream, mask->last));
    const Item *constant =
        definers && definers->len == 1 && mask->kind == NODE_CONSTANT ? definers->pdata[0] : NULL;
    if (constant && constant->value != NOWHERE)
        return is_declared_narrow(sources, stream, constant->value - 1) && mask->type.bits == WARP;
    for (uint32_t at = mask->first; at <= mask->last; at++)
        if (piece_at(stream, at)->kind == TOKEN_NAME || strpbrk(piece_text(stream, at), "lL"))
            return false;
    return mask->type.bits == WARP;
}

// The state holds the sites that have been looked at.
static void watch(Audit *audit, const Event *event, void **state)
{
    if (!event) {
        g_hash_table_unref(*state);
        return;
    }
    *state = *state ? *state : g_hash_table_new(NULL, NULL);
    if (!has_own_mask(event) || event->instruction || !event->node->call->written ||
        event->operation == OPERATION_SYNCWARP || !g_hash_table_add(*state, (Site *)event->site))
        return;
    Sources *sources = audit->program->sources;
    const Stream *stream = function_stream(event->function);
    const Node *mask = node_uncast(event->node->kids[0]);
    const uint32_t first = event->node->open + 1,
                   last = piece_next_comma(stream, first, event->node->close) - 1;
    if (!is_written_for_hip(event->site->place.outline) || event->node->kids[0]->first != mask->first ||
        !is_same_for_hip(sources, stream, event->node->at, last) ||
        !has_32_bits(sources, event->function, mask) ||
        is_defined_for_hip(sources, event->site->primitive->name))
        return;
    Problem *problem = audit_report(audit, RULE_NARROW_HIP_MASK, event,
                                    "this file is compiled for HIP too, which rejects a mask of 32 bits");
    if (!problem || piece_at(stream, mask->first)->kind == TOKEN_NAME ||
        piece_at(stream, event->node->open)->outermost || !value_is_constant(event->mask) ||
        (uint32_t)event->mask->constant != UINT32_MAX)
        return;
    problem->repairable = true;
    problem->replaced = visible_span(stream, first, last);
    problem->replacement = "decltype(__activemask())(-1)";
}

// clang-format off
const Rule narrow_hip_mask_rule = {
    .name = "narrow-hip-mask",
    .severity = SEVERITY_WARNING,
    .repairable = true,
    .watch = watch,
    .priority = 5,
    .edits = EDITS_WITH_REPAIR,
    .summary = "Code that HIP compiles passes a mask of 32 bits",
    .help = "On AMD GPUs a mask has 64 bits, and ROCm 7 refuses to compile a `_sync` call with a narrower one.\n\n"
            "Give the mask the type that `__activemask()` has, which is right for both compilers.",
    .before = "#ifdef __HIP_PLATFORM_AMD__\n"
              "#include <hip/hip_runtime.h>\n"
              "#endif\n"
              "__global__ void spread(int *cells) { cells[threadIdx.x] = __shfl_sync(0xffffffffu, cells[threadIdx.x], 0); }\n",
    .after = "#ifdef __HIP_PLATFORM_AMD__\n"
             "#include <hip/hip_runtime.h>\n"
             "#endif\n"
             "#define ALL_LANES decltype(__activemask())(-1)\n"
             "__global__ void spread(int *cells) { cells[threadIdx.x] = __shfl_sync(ALL_LANES, cells[threadIdx.x], 0); }\n",
};
// clang-format on
