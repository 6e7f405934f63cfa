// The partitions, peer groups and frames of some rows that are in a window's order.
#pragma once

#include "operators/aggregate/frames.hpp"
#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

// Runs of consecutive rows that agree in some keys.
struct RunsView {
    const uint64_t *numbers; // each row's run, counted from 1
    const uint32_t *starts;
    uint32_t runs;
    uint32_t rows;

    GPUEXT_SHARED uint32_t run_of(uint32_t row) const { return numbers[row] - 1; }
    GPUEXT_SHARED uint32_t start_of(uint32_t run) const { return run < runs ? starts[run] : rows; }
    GPUEXT_SHARED Span around(uint32_t row) const { return {starts[run_of(row)], start_of(run_of(row) + 1)}; }
};

// A flag at the first row of each partition.
Flags find_partitions(Context &context, int index, const Rows &rows);

// The rows are whole partitions.  Each part is worked out when it is first asked for.
class Partitions {
  public:
    Partitions(Context &context, int index, const Rows &rows, Flags heads);

    RunsView partitions() const { return partitions_.view(); }
    RunsView peers();
    Frames frames();

  private:
    struct Runs {
        Runs(Stream &stream, const Flags &heads);
        RunsView view() const {
            return {numbers.data(), starts.data(), static_cast<uint32_t>(starts.size()),
                    static_cast<uint32_t>(numbers.size())};
        }

        Words numbers;
        Numbers starts;
    };

    Numbers find_bound(const EngineBound &bound, bool is_end);

    Context &context_;
    const int index_;
    const Rows &rows_;
    Flags heads_;
    Runs partitions_;
    std::optional<Runs> peers_;
    Numbers firsts_;
    Numbers ends_;
    Buffer<Span> holes_;
};

// Declines for an offset that PostgreSQL refuses.
void check_frame(Context &context, int index);

} // namespace GPUEXT_DEVICE
