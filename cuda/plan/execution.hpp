// A running plan.  Fetching records pulls chunks of rows through its operators.
#pragma once

#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

class Execution {
  public:
    Execution(Stream &stream, const EnginePlan &plan, const EngineHost &host);

    Stream &stream() const { return context_.stream; }
    const EngineCounters *counters() const { return context_.counters.data(); }
    bool has_given_rows() const { return has_given_rows_; }
    void fetch(void *records, size_t size, EngineFetch &fetch);

  private:
    Context context_;
    std::unique_ptr<Operator> source_; // of the result, until it has ended
    Rows chunk_;
    uint64_t rows_before_ = 0; // the chunk
    bool has_started_ = false;
    bool has_given_rows_ = false;
};

} // namespace GPUEXT_DEVICE
