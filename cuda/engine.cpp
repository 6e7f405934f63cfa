// engine.h over the operators: handles become objects, exceptions a status.
#include <cstdio>
#include <memory>
#include <new>

#include <unistd.h>

#include "operators/aggregate/helpers.hpp"
#include "operators/aggregate/launch.hpp"
#include "plan/execution.hpp"
#include "runtime/testing.hpp"

namespace GPUEXT_DEVICE {
namespace {

thread_local char error_text[256];

template <typename Body> EngineStatus guarded(Body body) noexcept {
    const auto fail = [](EngineStatus status, const char *message) {
        std::snprintf(error_text, sizeof(error_text), "%s", message);
        return status;
    };
    try {
        body();
        return ENGINE_OK;
    } catch (const Failure &failure) {
        return fail(failure.status, failure.what());
    } catch (const std::bad_alloc &) {
        return fail(ENGINE_NO_MEMORY, "out of memory");
    } catch (const std::exception &error) {
        return fail(ENGINE_BROKEN, error.what());
    }
}

// However a call ends, none of its work is left on the stream: the caller may
// reuse its buffers and free the columns.
template <typename Body> EngineStatus finished_on(Stream &stream, Body body) noexcept {
    const EngineStatus status = guarded(body);
    const EngineStatus waited = guarded([&] { stream.wait(); });
    return waited == ENGINE_OK ? status : waited;
}

template <typename Object, typename Handle, typename... Args>
EngineStatus create(Stream &stream, Handle **handle, Args &&...args) {
    std::unique_ptr<Object> object;
    const EngineStatus status =
        finished_on(stream, [&] { object = std::make_unique<Object>(std::forward<Args>(args)...); });
    *handle = status == ENGINE_OK ? reinterpret_cast<Handle *>(object.release()) : nullptr;
    return status;
}

template <typename Object, typename Handle> void destroy(Handle *handle) { delete reinterpret_cast<Object *>(handle); }

Stream &unwrap(EngineStream *stream) { return *reinterpret_cast<Stream *>(stream); }

void stop() {
    jit::unload_kernels();
    stop_device();
}

EngineStatus start(EngineInfo *info) {
    const EngineStatus status = guarded([&] {
        start_device(*info);
        reserve_stacks();
    });
    if (status != ENGINE_OK)
        stop();
    return status;
}

void warm() { guarded(preload_kernels); }

void set_limits(const EngineLimits *limits) { Scratch::limits = *limits; }

const char *last_error() { return error_text; }

EngineStatus stream_create(void *buffer, size_t size, EngineInterrupt interrupt, void *arg, EngineStream **stream) {
    return guarded([&] { *stream = reinterpret_cast<EngineStream *>(new Stream(buffer, size, interrupt, arg)); });
}

void stream_rest(EngineStream *stream) {
    unwrap(stream).rest();
    if (!kSharesHostMemory)
        end_helpers();
}

void stream_set_urgent(EngineStream *stream, bool urgent) { unwrap(stream).set_urgent(urgent); }

#ifdef GPUEXT_TEST_SETTINGS
void stream_spoil(EngineStream *stream, EngineFault fault) {
    Scratch::fails_next = fault == ENGINE_FAULT_NO_MEMORY;
    if (fault == ENGINE_FAULT_TRAP)
        unwrap(stream).trap();
    while (fault == ENGINE_FAULT_HANG) // NOLINT(bugprone-infinite-loop): that is the fault
        pause();
}
#else
constexpr std::nullptr_t stream_spoil = nullptr;
#endif

EngineStatus column_create(EngineStream *stream, const EngineColumnData *data, EnginePlace place,
                           EngineColumn **column) {
    const TraceRange range("upload column");

    // The cpu device reads the cache's own arrays, so codes would only add to those.
    static const bool packs = !kSharesHostMemory || test_asks_for("GPUEXT_TEST_PACKING");
    return create<Column>(unwrap(stream), column, unwrap(stream), *data, lifetime_in(place),
                          packs && place != ENGINE_IN_WORK);
}

size_t column_size(const EngineColumn *column) { return reinterpret_cast<const Column *>(column)->bytes(); }

EngineStatus execution_create(EngineStream *stream, const EnginePlan *plan, const EngineHost *host,
                              EngineExecution **execution) {
    Scratch::plan_room = plan->room;
    return create<Execution>(unwrap(stream), execution, unwrap(stream), *plan, *host);
}

EngineStatus execution_fetch(EngineExecution *handle, void *records, size_t size, EngineFetch *fetch) {
    Execution &execution = *reinterpret_cast<Execution *>(handle);
    const TraceRange range("fetch rows");
    Scratch::committed = execution.has_given_rows() && !fetch->may_decline;
    const EngineStatus status = finished_on(execution.stream(), [&] { execution.fetch(records, size, *fetch); });
    Scratch::committed = false;
    return status;
}

const EngineCounters *execution_counters(const EngineExecution *execution) {
    return reinterpret_cast<const Execution *>(execution)->counters();
}

EngineStatus description_create(const EngineInput *schema, const EngineSupply *supply) {
    return guarded([&] { describe(*schema, *supply); });
}

constexpr EngineDevice kDevice = {start,
                                  warm,
                                  stop,
                                  last_error,
                                  set_limits,
                                  Scratch::try_take,
                                  Scratch::give,
                                  Scratch::take_peak,
                                  trim_device,
                                  stream_create,
                                  stream_rest,
                                  stream_set_urgent,
                                  stream_spoil,
                                  destroy<Stream>,
                                  column_create,
                                  column_size,
                                  destroy<Column>,
                                  execution_create,
                                  execution_fetch,
                                  execution_counters,
                                  destroy<Execution>,
                                  destroy<DeviceIndex>,
                                  description_create,
                                  destroy<SharedDescription>};

} // namespace
} // namespace GPUEXT_DEVICE

#ifdef __CUDACC__
const EngineDevice engine_cuda = GPUEXT_DEVICE::kDevice;
#else
const EngineDevice engine_cpu = GPUEXT_DEVICE::kDevice;
#endif
