/*
 * zone.c
 *		Describes a time zone to a device, as engine.h lays it out.
 *
 * The periods come from the server's own zone data.  Where a zone's rules go on for
 * ever, times before 1800 and after 2200 are left undecided.
 */
#include "postgres.h"

#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/datetime.h"

#include "common.h"
#include "expr/zone.h"

#define YEAR_SECONDS ((pg_time_t) SECS_PER_YEAR)
#define SECONDS_TO_2000 ((pg_time_t) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY)
#define DAWN (SECONDS_TO_2000 - 7000 * YEAR_SECONDS)
#define FIRST_KNOWN (SECONDS_TO_2000 - 200 * YEAR_SECONDS)
#define LAST_KNOWN (SECONDS_TO_2000 + 200 * YEAR_SECONDS)

/* The zone that was last described.  PostgreSQL never frees one. */
static struct
{
	const pg_tz *zone;
	int count;
	int64 periods[MAX_ZONE_PERIODS];
} last;

static int64
make_period(pg_time_t start, long offset)
{
	if (labs(offset) >= -ENGINE_OFFSET_UNKNOWN)
		offset = ENGINE_OFFSET_UNKNOWN;
	return (start - SECONDS_TO_2000) * (1 << ENGINE_OFFSET_BITS) + offset - ENGINE_OFFSET_UNKNOWN;
}

static int
list_periods(const pg_tz *zone, int64 *periods)
{
	pg_time_t start = DAWN;
	long next_offset = 0;
	int count = 0;

	while (start < LAST_KNOWN && count < MAX_ZONE_PERIODS - 2)
	{
		long announced = next_offset;
		long offset;
		int is_daylight;
		pg_time_t end;
		int found =
			pg_next_dst_boundary(&start, &offset, &is_daylight, &end, &next_offset, &is_daylight, zone);
		bool too_early = found > 0 && end < FIRST_KNOWN;

		if (found < 0)
			break;

		/*
		 * If two changes coincide, PostgreSQL reads a local time by the first and a universal one
		 * by both.
		 */
		if (count > 0 && offset != announced && start != FIRST_KNOWN)
			periods[count++] = make_period(start++, ENGINE_OFFSET_UNKNOWN);
		periods[count++] = make_period(start, too_early ? ENGINE_OFFSET_UNKNOWN : offset);
		if (found == 0)
			return count;
		start = too_early ? FIRST_KNOWN : end;
	}
	periods[count] = make_period(start, ENGINE_OFFSET_UNKNOWN);
	return count + 1;
}

/*
 * NULL names the session's zone.  Returns 0 for what is left to PostgreSQL: an unknown name,
 * an abbreviation whose meaning has changed over time, and a zone with leap seconds.
 */
int
zone_periods(const text *name, int64 *periods)
{
	char spelled[TZ_STRLEN_MAX + 1];
	pg_tz *zone = session_timezone;
	int offset;

	if (name)
	{
		int kind;

		text_to_cstring_buffer(name, spelled, sizeof(spelled));
		kind = zone_abbreviation_kind(downcase_truncate_identifier(spelled, (int) strlen(spelled), false),
									  &offset);
		if (kind == TZ || kind == DTZ)
		{
			periods[0] = make_period(DAWN, offset);
			return 1;
		}
		zone = kind == DYNTZ ? NULL : pg_tzset(spelled);
	}
	if (zone && zone != last.zone)
	{
		last.count = pg_tz_acceptable(zone) ? list_periods(zone, last.periods) : 0;
		last.zone = zone;
	}
	memcpy(periods, last.periods, last.count * sizeof(int64));
	return zone ? last.count : 0;
}
