/*
 * rates_file.c
 *		Keeps a calibration in the data directory.
 *
 * The file is text: a line with the format's version, one with the hardware, a name
 * and a value for each rate that was measured, and a CRC-32C of all that.  A name
 * that is not known is passed over, so rates can come and go within one version.
 */
#include "postgres.h"

#include <math.h>
#include <unistd.h>

#include "lib/stringinfo.h"
#include "port/pg_crc32c.h"
#include "storage/fd.h"

#include "energy/rates_file.h"

#define FILE_NAME "gpuext.calibration"
#define DRAFT_NAME FILE_NAME ".tmp"
#define TITLE "gpuext calibration, format "
#define FORMAT_VERSION 1
#define LARGEST_FILE 16384
#define CHECKSUM_SIZE (sizeof("checksum 01234567\n") - 1)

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

static char *
checksum_line(const char *text, size_t size)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, text, size);
	FIN_CRC32C(crc);
	return psprintf("checksum %08x\n", crc);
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

static const char *
parse(const Hello *service, char *text, size_t size, Calibration *calibration)
{
	const char *damaged = "file \"" FILE_NAME "\" is damaged";
	const char *hardware = hardware_line(service);
	char *rest;

	if (size < strlen(TITLE) + CHECKSUM_SIZE || strncmp(text, TITLE, strlen(TITLE)) != 0)
		return damaged;
	if (strtol(text + strlen(TITLE), &rest, 10) > FORMAT_VERSION)
		return "file \"" FILE_NAME "\" is from a later release";
	size -= CHECKSUM_SIZE;
	if (*rest != '\n' || strcmp(text + size, checksum_line(text, size)) != 0)
		return damaged;
	text[size] = '\0';
	if (strncmp(rest + 1, hardware, strlen(hardware)) != 0)
		return "file \"" FILE_NAME "\" is for other hardware, or another gpuext.cpu_threads";
	return parse_rates(rest + 1 + strlen(hardware), calibration) ? NULL : damaged;
}

/* Returns what is wrong with the file.  Then, and if there is none, the calibration is empty. */
const char *
calibration_read(const Hello *service, Calibration *calibration)
{
	FILE *file = AllocateFile(FILE_NAME, "r");
	Calibration found = {0};
	const char *problem;
	char *text;
	size_t size;

	*calibration = found;
	if (!file)
		return errno == ENOENT ? NULL : psprintf("could not open file \"%s\": %m", FILE_NAME);
	text = palloc0(LARGEST_FILE + 1);
	size = fread(text, 1, LARGEST_FILE, file);
	FreeFile(file);
	problem = parse(service, text, size, &found);
	if (!problem)
		*calibration = found;
	return problem;
}

/* An empty calibration leaves no file. */
void
calibration_write(const Hello *service, const Calibration *calibration)
{
	StringInfoData text;
	bool is_empty = true;
	FILE *file;

	initStringInfo(&text);
	appendStringInfo(&text, TITLE "%d\n%s", FORMAT_VERSION, hardware_line(service));
	for (int i = 0; i < RATE_COUNT; i++)
	{
		if (calibration->values[i] > 0)
			appendStringInfo(&text, "%s %.17g\n", rate_name(i), calibration->values[i]);
		is_empty &= calibration->values[i] <= 0;
	}
	appendStringInfoString(&text, checksum_line(text.data, text.len));
	if (is_empty)
	{
		if (unlink(FILE_NAME) != 0 && errno != ENOENT)
			ereport(ERROR,
					(errcode_for_file_access(), errmsg("could not remove file \"%s\": %m", FILE_NAME)));
		return;
	}

	file = AllocateFile(DRAFT_NAME, "w");
	if (!file || fwrite(text.data, text.len, 1, file) != 1 || FreeFile(file) != 0)
		ereport(ERROR, (errcode_for_file_access(), errmsg("could not write file \"%s\": %m", DRAFT_NAME)));
	durable_rename(DRAFT_NAME, FILE_NAME, ERROR);
}
