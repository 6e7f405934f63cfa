/*
 * placement.c
 *		Which device gets some work, as the settings are and as the GPU is now.
 */
#include "postgres.h"

#include "client/channel.h"
#include "client/placement.h"

/* Asking for cuda and not getting it is an error. */
const Hello *
service_for_work(Reason *problem)
{
	bool insists = gpuext_mode == MODE_ALWAYS || gpuext_device == DEVICE_CUDA;
	const Hello *service = service_hello(insists ? LONGEST_WAIT_MS : NO_WAIT, problem);

	if (gpuext_device == DEVICE_CUDA && !(service && service->devices[DEVICE_CUDA].available))
	{
		if (service)
			give_reason(problem, service->devices[DEVICE_CUDA].problem, "Set gpuext.device to auto or cpu.");
		raise_reason(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
					 "gpuext.device is cuda, but no GPU is available", problem);
	}
	return service;
}

/* True if the model has no say. */
bool
device_is_given(const Hello *service, DeviceKind *device)
{
	bool may_use_gpu = service->devices[DEVICE_CUDA].available && gpuext_device != DEVICE_CPU;

	*device = may_use_gpu ? DEVICE_CUDA : DEVICE_CPU;
	return !may_use_gpu || gpuext_device == DEVICE_CUDA || gpuext_mode == MODE_ALWAYS;
}

Destination
destination_for(const Hello *service, Placement placement)
{
	GpuState state = service_gpu_state();
	DeviceKind given;

	if (device_is_given(service, &given))
		return (Destination){gpuext_device == DEVICE_AUTO && state == GPU_TAKEN ? DEVICE_CPU : given, 0};
	if (placement.device == DEVICE_CPU || state == GPU_AWAKE || (state == GPU_ASLEEP && placement.wakes))
		return (Destination){placement.device, 0};
	return (Destination){DEVICE_CPU, (uint32) Min(placement.gain * 1e6, 1e9)};
}

/* It wakes the GPU first, so that the work can still go to the cpu device if that fails. */
bool
find_destination(Placement placement, Destination *destination, Reason *problem)
{
	const Hello *service = service_for_work(problem);
	uint32 count;

	if (!service)
		return false;
	*destination = destination_for(service, placement);
	if (destination->device == DEVICE_CPU || service_gpu_state() != GPU_ASLEEP)
		return true;
	if (!ask_service(REQUEST_WAKE, InvalidOid, 0, &count, problem))
		return false;
	*destination = destination_for(service, placement);
	return true;
}
