/*
 * host.c
 *		The memory and the cores that the machine and its control groups allow the service.
 *
 * A limit can be set on the process's own group or on any group above it, as systemd
 * does for a unit and its slice.  The lowest counts.  Version 1 has a hierarchy for
 * each controller, version 2 has one for all, and a machine can have both.
 */
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "service/common/service.h"

#define NO_LIMIT UINT64_MAX

typedef uint64_t (*GroupLimit)(const char *folder);

static FILE *
open_own(const char *name)
{
	const char *folder = "/proc/self";
	char path[PATH_MAX];

#ifdef GPUEXT_TEST_SETTINGS
	folder = getenv("GPUEXT_TEST_PROC") ? getenv("GPUEXT_TEST_PROC") : folder;
#endif
	snprintf(path, sizeof(path), "%s/%s", folder, name);
	return fopen(path, "re");
}

/* Reads the first or second word of a group's file.  A missing file, "max" and -1 are no limit. */
static uint64_t
read_limit(const char *folder, const char *name, bool second)
{
	char path[PATH_MAX];
	char line[LINE_SIZE];
	const char *word = NULL;
	long long limit;

	if (snprintf(path, sizeof(path), "%s/%s", folder, name) < PATH_MAX && read_line(path, line))
		word = second ? strchr(line, ' ') : line;
	limit = word ? strtoll(word, NULL, 10) : 0;
	return limit > 0 ? (uint64_t) limit : NO_LIMIT;
}

static uint64_t
group_memory(const char *folder)
{
	static const char *const files[] = {"memory.max", "memory.high", "memory.limit_in_bytes"};
	uint64_t lowest = NO_LIMIT;

	for (size_t i = 0; i < sizeof(files) / sizeof(files[0]); i++)
	{
		uint64_t limit = read_limit(folder, files[i], false);

		lowest = min(lowest, limit);
	}
	return lowest;
}

/* A quota is so much processor time in each period.  Part of a core counts as one. */
static uint64_t
group_cores(const char *folder)
{
	uint64_t quota = read_limit(folder, "cpu.max", false);
	uint64_t period = read_limit(folder, "cpu.max", true);

	if (period == NO_LIMIT)
	{
		quota = read_limit(folder, "cpu.cfs_quota_us", false);
		period = read_limit(folder, "cpu.cfs_period_us", false);
	}
	return quota == NO_LIMIT || period == NO_LIMIT ? NO_LIMIT : (quota + period - 1) / period;
}

/* Visits a group and those above it, as far as a mount shows them.  A container's mount starts at "root". */
static uint64_t
lowest_above(const char *group, const char *root, const char *mount_point, GroupLimit limit_of)
{
	size_t hidden = strcmp(root, "/") == 0 ? 0 : strlen(root);
	uint64_t lowest = NO_LIMIT;
	char folder[2 * PATH_MAX];

	snprintf(folder, sizeof(folder), "%s%s", mount_point,
			 strncmp(group, root, hidden) == 0 && group[hidden] == '/' ? group + hidden : "");
	for (;;)
	{
		uint64_t limit = limit_of(folder);
		char *last = strrchr(folder + strlen(mount_point), '/');

		lowest = min(lowest, limit);
		if (!last)
			return lowest;
		*last = '\0';
	}
}

/* The line of version 2 names no controllers.  One of version 1 names those in its mount's options. */
static uint64_t
lowest_in_mount(const char *root, const char *mount_point, const char *v1_options, GroupLimit limit_of)
{
	FILE *groups = open_own("cgroup");
	uint64_t lowest = NO_LIMIT;
	char line[PATH_MAX];

	while (groups && fgets(line, sizeof(line), groups))
	{
		char *rest = line;
		const char *controllers = strsep(&rest, ":") ? strsep(&rest, ":") : NULL;
		const char *group = strsep(&rest, "\n");
		uint64_t limit;

		if (!group || (v1_options ? !controllers[0] || !strstr(v1_options, controllers) : controllers[0]))
			continue;
		limit = lowest_above(group, root, mount_point, limit_of);
		lowest = min(lowest, limit);
	}
	if (groups)
		fclose(groups);
	return lowest;
}

static uint64_t
lowest_limit(uint64_t lowest, GroupLimit limit_of)
{
	FILE *mounts = open_own("mountinfo");
	char *line = NULL;
	size_t size = 0;

	while (mounts && getline(&line, &size, mounts) > 0)
	{
		const char *filesystem = strstr(line, " - cgroup");
		char root[1024];
		char mount_point[1024];
		char type[16];
		char options[1024];
		uint64_t limit;

		if (!filesystem || sscanf(line, "%*s %*s %*s %1023s %1023s", root, mount_point) != 2 ||
			sscanf(filesystem, " - %15s %*s %1023s", type, options) != 2)
			continue;
		limit = lowest_in_mount(root, mount_point, strcmp(type, "cgroup2") == 0 ? NULL : options, limit_of);
		lowest = min(lowest, limit);
	}
	free(line);
	if (mounts)
		fclose(mounts);
	return lowest;
}

uint64_t
host_memory(void)
{
	return lowest_limit((uint64_t) sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), group_memory);
}

uint32_t
host_cores(void)
{
	cpu_set_t cores;

	return lowest_limit(sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores)
																		 : sysconf(_SC_NPROCESSORS_ONLN),
						group_cores);
}
