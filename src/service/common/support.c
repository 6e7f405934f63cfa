/*
 * support.c
 *		Errors, memory, small files and the log.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <fcntl.h>
#include <unistd.h>

#include "service/common/service.h"

static _Thread_local ReplyStatus failure_status;
static _Thread_local char failure_message[MESSAGE_SIZE];

bool
fail(ReplyStatus status, const char *message)
{
	failure_status = status;
	snprintf(failure_message, sizeof(failure_message), "%s", message);
	return false;
}

bool
engine_ok(const EngineDevice *engine, EngineStatus status)
{
	static const ReplyStatus replies[] = {[ENGINE_NO_MEMORY] = REPLY_NO_MEMORY,
										  [ENGINE_CANCELLED] = REPLY_CANCELLED,
										  [ENGINE_DECLINED] = REPLY_DECLINED,
										  [ENGINE_BROKEN] = REPLY_DEVICE_FAILED};

	/* The host's function has noted its own failure. */
	if (status == ENGINE_OK || status == ENGINE_HOST_FAILED)
		return status == ENGINE_OK;
	return fail(replies[status], engine->last_error());
}

/* True if this thread's last failure was a limit and no fault. */
bool
was_declined(void)
{
	return failure_status == REPLY_DECLINED;
}

/* Puts this thread's last failure into a reply. */
void
take_failure(Reply *reply)
{
	reply->status = failure_status;
	memcpy(reply->message, failure_message, sizeof(reply->message));
}

/* Zeroed memory. */
void *
allocate(size_t size)
{
	void *memory = calloc(1, max(size, 1));

	if (!memory)
		fail(REPLY_NO_MEMORY, "out of memory");
	return memory;
}

/* Makes an array hold at least so many items.  On failure it stays as it was. */
bool
grow(void **array, uint32_t *capacity, uint32_t count, size_t item_size)
{
	void *grown;

	if (count <= *capacity)
		return true;
	grown = realloc(*array, item_size * count * 2);
	if (!grown)
		return fail(REPLY_NO_MEMORY, "out of memory");
	*array = grown;
	*capacity = count * 2;
	return true;
}

/* The pages of its first part are reserved now, so that a backend never faults for lack of them. */
void *
make_shared_memory(const char *name, size_t size, size_t reserved, int *descriptor)
{
	void *memory = MAP_FAILED;

	*descriptor = memfd_create(name, MFD_CLOEXEC);
	if (*descriptor >= 0 && ftruncate(*descriptor, (off_t) size) == 0 &&
		posix_fallocate(*descriptor, 0, (off_t) reserved) == 0)
		memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *descriptor, 0);
	if (memory != MAP_FAILED)
		return memory;
	if (*descriptor >= 0)
		close(*descriptor);
	fail(REPLY_NO_MEMORY, "could not make shared memory");
	return NULL;
}

/* A file's first. */
bool
read_line(const char *path, char line[LINE_SIZE])
{
	FILE *file = fopen(path, "re");
	bool found = file && fgets(line, LINE_SIZE, file);

	if (file)
		fclose(file);
	return found;
}

bool
read_number(const char *path, uint64_t *number)
{
	char line[LINE_SIZE];
	char *end = line;

	if (read_line(path, line))
		*number = strtoull(line, &end, 10);
	return end > line;
}

/* The supervisor copies these lines to the server's log. */
void
log_line(const char *format, ...)
{
	char line[512];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	fprintf(stderr, "%s\n", line);
}
