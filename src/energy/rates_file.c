/*
 * rates_file.c
 *		Keeps a calibration in the data directory.
 *
 * The file's body is a line with the hardware, and a name and a value for each rate that was
 * measured.  A name that is not known is passed over, so rates can come and go within one version.
 */
#include "postgres.h"

#include <math.h>

#include "lib/stringinfo.h"
#include "storage/fd.h"

#include "energy/rates_file.h"
#include "state_file.h"

#define FILE_NAME "gpuext.calibration"

static const StateFile calibration_file = {FILE_NAME, "gpuext calibration", .version = 1, .largest = 16384};

static const char *
processor_model(void)
{
	FILE *file = AllocateFile("/proc/cpuinfo", "r");
	const char *model = NULL;
	char line[256];

	while (file && !model && fgets(line, sizeof(line), file))
		if (strncmp(line, "model name", 10) == 0 && strchr(line, ':'))
			model = pchomp(strchr(line, ':') + 1);
	if (file)
		FreeFile(file);
	return model ? model + strspn(model, " ") : "unknown processor";
}

static char *
hardware_line(const Hello *service)
{
	const DeviceInfo *gpu = &service->devices[DEVICE_CUDA];

	return psprintf("hardware %s; %u cores; %u threads; %s\n", processor_model(), service->cores,
					service->devices[DEVICE_CPU].engine.units, gpu->available ? gpu->engine.model : "no GPU");
}

static bool
parse_rates(char *line, Calibration *calibration)
{
	while (*line)
	{
		char *end = strchr(line, ' ');
		double value;

		if (!end)
			return false;
		*end = '\0';
		value = strtod(end + 1, &end);
		if (*end != '\n' || !isfinite(value) || value <= 0)
			return false;
		for (int i = 0; i < RATE_COUNT; i++)
			if (strcmp(line, rate_name(i)) == 0)
				calibration->values[i] = value;
		line = end + 1;
	}
	return true;
}

/* Returns what is wrong with the file.  Then, and if there is none, the calibration is empty. */
const char *
calibration_read(const Hello *service, Calibration *calibration)
{
	Calibration found = {0};
	char *body;
	const char *problem = state_file_read(&calibration_file, &body);
	const char *hardware;

	*calibration = found;
	if (!body)
		return problem;
	hardware = hardware_line(service);
	if (strncmp(body, hardware, strlen(hardware)) != 0)
		return "file \"" FILE_NAME "\" is for other hardware, or another gpuext.cpu_threads";
	if (!parse_rates(body + strlen(hardware), &found))
		return state_file_damage(&calibration_file);
	*calibration = found;
	return NULL;
}

/* An empty calibration leaves no file. */
void
calibration_write(const Hello *service, const Calibration *calibration)
{
	StringInfoData lines;

	initStringInfo(&lines);
	for (int i = 0; i < RATE_COUNT; i++)
		if (calibration->values[i] > 0)
			appendStringInfo(&lines, "%s %.17g\n", rate_name(i), calibration->values[i]);
	if (lines.len > 0)
		state_file_write(&calibration_file, psprintf("%s%s", hardware_line(service), lines.data), ERROR);
	else
		state_file_remove(&calibration_file, ERROR);
}
