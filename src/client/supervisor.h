/*
 * supervisor.h
 *		What backends can know of the service without asking it.
 */
#ifndef GPUEXT_SUPERVISOR_H
#define GPUEXT_SUPERVISOR_H

#include "datatype/timestamp.h"

#include "common.h"

typedef enum ServiceState
{
	SERVICE_STARTING,
	SERVICE_READY,
	SERVICE_DOWN,
	SERVICE_NOT_PRELOADED
} ServiceState;

typedef struct ServiceStatus
{
	ServiceState state;
	uint64 instance; /* differs for every run of the service */
	int restarts;
	char last_failure[MESSAGE_SIZE];
	TimestampTz failed_at;
} ServiceStatus;

extern ServiceStatus service_status(void);
extern void service_report_stall(uint64 instance);

extern void supervisor_install(void (*periodic)(void));
extern void supervisor_request_memory(void);
extern void supervisor_attach_memory(void);

#endif /* GPUEXT_SUPERVISOR_H */
