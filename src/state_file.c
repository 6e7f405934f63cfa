/*
 * state_file.c
 *		The small files that gpuext keeps in the data directory.
 *
 * Each is text: a line with its title and its format's version, a body, and a line with a CRC-32C
 * of all that.  It is replaced as a whole.
 */
#include "postgres.h"

#include <unistd.h>

#include "port/pg_crc32c.h"
#include "storage/fd.h"

#include "state_file.h"

#define CHECKSUM_SIZE (sizeof("checksum 01234567\n") - 1)

static char *
checksum_line(const char *text, size_t size)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, text, size);
	FIN_CRC32C(crc);
	return psprintf("checksum %08x\n", crc);
}

const char *
state_file_damage(const StateFile *file)
{
	return psprintf("file \"%s\" is damaged", file->name);
}

static const char *
unwrap(const StateFile *file, char *text, size_t size, char **body)
{
	const char *title = psprintf("%s, format ", file->title);
	char *rest;

	if (size < strlen(title) + CHECKSUM_SIZE || strncmp(text, title, strlen(title)) != 0)
		return state_file_damage(file);
	if (strtol(text + strlen(title), &rest, 10) > file->version)
		return psprintf("file \"%s\" is from a later release", file->name);
	size -= CHECKSUM_SIZE;
	if (*rest != '\n' || strcmp(text + size, checksum_line(text, size)) != 0)
		return state_file_damage(file);
	text[size] = '\0';
	*body = rest + 1;
	return NULL;
}

/* Returns what is wrong with the file.  Then, and if there is none, the body is NULL. */
const char *
state_file_read(const StateFile *file, char **body)
{
	FILE *stream = AllocateFile(file->name, "r");
	char *text;
	size_t size;

	*body = NULL;
	if (!stream)
		return errno == ENOENT ? NULL : psprintf("could not open file \"%s\": %m", file->name);
	text = palloc0(file->largest + 1);
	size = fread(text, 1, file->largest, stream);
	FreeFile(stream);
	return unwrap(file, text, size, body);
}

void
state_file_write(const StateFile *file, const char *body, int elevel)
{
	const char *text = psprintf("%s, format %d\n%s", file->title, file->version, body);
	const char *draft = psprintf("%s.tmp", file->name);
	FILE *stream = AllocateFile(draft, "w");
	bool ok = stream && fputs(text, stream) >= 0 && fputs(checksum_line(text, strlen(text)), stream) >= 0;

	if (stream && FreeFile(stream) == 0 && ok)
		durable_rename(draft, file->name, elevel);
	else
		ereport(elevel, (errcode_for_file_access(), errmsg("could not write file \"%s\": %m", draft)));
}

void
state_file_remove(const StateFile *file, int elevel)
{
	if (unlink(file->name) != 0 && errno != ENOENT)
		ereport(elevel, (errcode_for_file_access(), errmsg("could not remove file \"%s\": %m", file->name)));
}
