// A running plan's dealings with its host.
#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

namespace {

// Null if there is no memory for it.
std::unique_ptr<DeviceIndex> lasting_copy(Stream &stream, const DeviceIndex &structure, EnginePlace place) {
    const auto copy = [&](const auto &buffer) {
        return copy_of(stream, buffer.data(), buffer.size(), lifetime_in(place));
    };
    try {
        auto kept = std::make_unique<DeviceIndex>(DeviceIndex{
            copy(structure.entries), copy(structure.numbers), copy(structure.signatures), copy(structure.symbols),
            structure.outline, copy(structure.directory), copy(structure.rarities), copy(structure.cuts)});
        stream.wait();
        return kept;
    } catch (const Failure &failure) {
        if (failure.status != ENGINE_NO_MEMORY)
            throw;
        return nullptr;
    }
}

} // namespace

Context::Context(Stream &stream, const EnginePlan &plan, const EngineHost &host)
    : stream(stream), plan(plan), host(host), counters(plan.noperators), sides(plan.noperators),
      is_unfinished_(plan.noperators) {
    inputs.reserve(plan.ninputs);
    for (uint32_t i = 0; i < plan.ninputs; ++i)
        inputs.emplace_back(i, plan.inputs[i]);
    programs.reserve(plan.noperators);
    for (const EngineOperator *op = plan.operators; op < plan.operators + plan.noperators; ++op) {
        programs.emplace_back(stream, op->bindings);
        has_outer_join_ |= op->kind == ENGINE_OPERATOR_JOIN && engine_join_gives_pairs(op->join.kind) &&
                           op->join.kind != ENGINE_JOIN_INNER;
    }
}

void Context::receive(uint32_t input, uint32_t pieces) {
    EngineSupply supply{};
    ask(host.supply, input, pieces, &supply);
    inputs[input] = {stream, input, plan.inputs[input], supply};
}

// A grouping resets the counts of its sources when it starts, so those of earlier waves are kept aside.
void Context::project_in_waves(int index) {
    const EngineProject &project = op(index).project;
    const uint32_t input = op(engine_leftmost_scan(&plan, index)).scan.input;
    std::vector<EngineCounters> totals(plan.noperators);
    MadeTables tables;
    for (bool is_last = false; !is_last; ++counters[index].parts) {
        receive(input, project.wave_pieces);
        is_last = std::exchange(inputs[input].ended, true);
        make_operator(*this, index, true)->next();
        tables.push_back(inputs[project.input].tables().front());
        for (int below = index; below != ENGINE_NONE; below = op(below).source) {
            totals[below].rows += std::exchange(counters[below].rows, 0);
            totals[below].skipped += std::exchange(counters[below].skipped, 0);
        }
    }
    for (int below = index; below != ENGINE_NONE; below = op(below).source) {
        counters[below].rows = totals[below].rows;
        counters[below].skipped = totals[below].skipped;
    }
    inputs[project.input] = {stream, project.input, plan.inputs[project.input], std::move(tables)};
}

void Context::store(uint32_t input) {
    const EngineInput &schema = plan.inputs[input];
    MadeTables tables;
    for (const uint16_t *index = schema.projections; index < schema.projections + schema.nprojections; ++index) {
        const EngineProject &project = op(*index).project;
        const Input &made = inputs[project.input];

        // A subquery that declines is not the plan's end, but the host cannot give the rows again that it has taken.
        if (std::exchange(is_unfinished_[*index], true))
            throw Failure(ENGINE_DECLINED, "a subquery has been declined");
        if (!made.ended && project.wave_pieces > 0)
            project_in_waves(*index);
        else if (!made.ended)
            make_operator(*this, *index, true)->next();
        is_unfinished_[*index] = false;
        tables.insert(tables.end(), made.tables().begin(), made.tables().end());
    }
    inputs[input] = {stream, input, schema, std::move(tables)};
}

void Context::supply(uint32_t input, bool whole) {
    // An operator that is run again finds all of the input still there.
    if (inputs[input].ended)
        return;
    if (plan.inputs[input].kind == ENGINE_INPUT_SUPPLIED)
        receive(input, whole ? ENGINE_ALL_PIECES : ENGINE_PIECES_AT_HAND);
    else
        store(input);
}

void Context::bind(int index, const EngineBindings &bindings) {
    const EngineProgram &program = op(index).program;
    Bound bound(stream, bindings);
    for (const EngineSubquery *query = program.subqueries; query < program.subqueries + program.nsubqueries; ++query)
        if (programs[index].is_decided(query->scalar))
            bound.copy(stream, query->scalar, programs[index]);
    programs[index] = std::move(bound);
}

// Undecided if the subquery declines or has several rows.  The host then runs it, once a row needs it.
Value Context::subquery_value(EngineField field) {
    try {
        supply(field.input, true);
    } catch (const Failure &failure) {
        if (failure.status != ENGINE_DECLINED)
            throw;
        deferred.reset();
        return Value::undecided();
    }
    const Input &input = inputs[field.input];
    if (input.rows != 1)
        return input.rows == 0 ? Value::null() : Value::undecided();
    const Rows row = input.rows_from(stream, 0, 1);
    return read_back(stream, load_wide_values(stream, view(row, field), 1).data());
}

void Context::run_subqueries() {
    for (int index = 0; index < plan.noperators; ++index) {
        const EngineProgram &program = op(index).program;
        for (const EngineSubquery *query = program.subqueries; query < program.subqueries + program.nsubqueries;
             ++query)
            if (!programs[index].is_decided(query->scalar))
                programs[index].set(stream, query->scalar, subquery_value(query->field),
                                    plan.inputs[query->field.input].column_types[query->field.column]);
    }
}

FieldView Context::view(const Rows &rows, EngineField field) const {
    const EngineInput &schema = plan.inputs[field.input];
    const bool is_row_id = field.column >= ENGINE_ROW_ID;
    return {rows.slots[field.input].data(), inputs[field.input].column(is_row_id ? schema.ncolumns : field.column),
            is_row_id ? inputs[field.input].view().pieces : nullptr,
            is_row_id ? uint8_t{ENGINE_INT64} : schema.column_types[field.column]};
}

bool Context::may_be_null(EngineField field) const { return has_outer_join_ || facts(field).has_nulls; }

const DeviceIndex *Context::recall(uint32_t input, const EngineRecipe &recipe) {
    return reinterpret_cast<const DeviceIndex *>(host.recall(host.arg, input, &recipe));
}

const DeviceIndex *Context::remember(uint32_t input, const EngineRecipe &recipe, DeviceIndex structure) {
    const size_t bytes = structure.entries.bytes() + structure.numbers.bytes() + structure.signatures.bytes() +
                         structure.symbols.bytes() + structure.directory.bytes() + structure.rarities.bytes() +
                         structure.cuts.bytes();
    const EnginePlace place = host.make_room(host.arg, input, &recipe, bytes);
    if (std::unique_ptr<DeviceIndex> kept = place == ENGINE_IN_WORK ? nullptr : lasting_copy(stream, structure, place))
        if (host.remember(host.arg, input, &recipe, reinterpret_cast<EngineIndex *>(kept.get()), bytes, place))
            return kept.release();
    return own_.emplace_back(std::make_unique<DeviceIndex>(std::move(structure))).get();
}

void Context::report_rows() const {
    uint64_t rows = 0;
    for (int index = 0; index < plan.noperators; ++index)
        rows += op(index).kind == ENGINE_OPERATOR_SCAN ? 0 : counters[index].rows;
    *host.rows_made = rows;
}

const char *Context::name_of(int index) const {
#define ENGINE_ROW(name, traits, label) label,
    static const char *const labels[] = {ENGINE_OPERATORS(ENGINE_ROW)};
#undef ENGINE_ROW
    return index == kNoOperator ? "wait for PostgreSQL" : labels[op(index).kind];
}

int Context::switch_to(int index) noexcept {
    const uint64_t spilled = stream.take_spilled();
    if (running_ != kNoOperator)
        counters[running_].spilled += spilled;
    if (plan.timed) {
        stream.settle();
        const auto now = std::chrono::steady_clock::now();
        if (running_ != kNoOperator)
            counters[running_].time_ns += std::chrono::nanoseconds(now - since_).count();
        since_ = now;
    }
    return std::exchange(running_, index);
}

std::optional<Rows> Operator::next() {
    const Context::Turn turn(context_, index_);
    for (;;) {
        check_interrupt(stream_);
        std::optional<Rows> rows = produce();
        if (rows && rows->count == 0)
            continue;
        counters_.rows += rows ? rows->count : 0;
        context_.report_rows();
        return rows;
    }
}

Rows Operator::all() {
    std::vector<Rows> chunks;
    while (std::optional<Rows> rows = next())
        chunks.emplace_back(std::move(*rows)).park(stream_);
    return concatenate(stream_, std::move(chunks));
}

} // namespace GPUEXT_DEVICE
