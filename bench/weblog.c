/*
 * weblog.c
 *		Writes some rows of a web log in COPY's text format.  weblog.py has its columns.
 *
 * A row depends only on its number and the scale, so several processes can each write a part.  What belongs
 * to a page, a user or a phrase depends only on that one's number.
 */
#define _GNU_SOURCE 1

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "generator.h"

#define ROWS 20000000
#define USERS 6000000
#define PAGES 8000000
#define PHRASES 3000000
#define HOSTS 20000
#define WORDS 50000

#define LONG_PERCENT 3
#define SEARCH_PERCENT 15
#define FIRST_SECOND 1709251200 /* 1 March 2024 */
#define SECONDS (UINT64_C(31) * 86400)

#define ONE_OF(choices) (choices)[skewed(sizeof(choices) / sizeof((choices)[0]))]

typedef enum Subject
{
	ROW,
	USER,
	PAGE,
	TITLE,
	PHRASE,
	HOST,
	WORD
} Subject;

static const char *const latin[] = {"ka", "ro",	 "mi",	"te", "su",	 "lan", "dor", "vi",
									"pe", "sho", "net", "al", "ton", "bri", "go",  "es"};
static const char *const cyrillic[] = {"ка", "ро", "ми",  "те", "су",  "лан", "дор", "ви",
									   "пе", "шо", "нет", "ал", "тон", "бри", "го",	 "ес"};
static const char *const endings[] = {"com", "ru", "org", "net", "de", "io"};
static const char *const sections[] = {"news", "catalog", "search",	 "forum",	 "video",
									   "maps", "blog",	  "account", "checkout", "help"};
static const char *const browsers[] = {"Chrome", "Safari",		   "Firefox",		  "Edge",
									   "Opera",	 "Yandex Browser", "Samsung Internet"};
static const char *const systems[] = {"Android", "Windows", "iOS", "macOS", "Linux"};
static const char *const phones[] = {"",		  "iPhone 15", "Galaxy S24", "Pixel 8", "Redmi Note 13",
									 "iPhone 12", "Moto G54"};
static const char *const languages[] = {"en", "ru", "de", "uk", "es", "fr", "tr", "pl"};
static const char *const sources[] = {"", "newsletter", "social", "banner", "partner"};

/* Later numbers depend only on these two. */
static void
think_of(Subject subject, unsigned number)
{
	seed = ((uint64_t) subject << 32 | number) * 0xD6E8FEB86659FD93;
}

/* The chance of a number is about inverse to it. */
static unsigned
skewed(unsigned limit)
{
	return (unsigned) pow(limit + 1.0, below(1U << 30) / (double) (1U << 30)) - 1;
}

/* Half of the rows go by popularity, and half anywhere. */
static unsigned
partly_skewed(unsigned limit)
{
	return below(2) ? skewed(limit) : below(limit);
}

/* Returns no more than its characters and one. */
static unsigned
write_word(bool is_cyrillic)
{
	unsigned word = skewed(WORDS);
	uint64_t before = seed;
	unsigned syllables;

	think_of(WORD, word);
	syllables = 2 + below(3);
	for (unsigned i = 0; i < syllables; i++)
		fputs_unlocked((is_cyrillic ? cyrillic : latin)[below(16)], stdout);
	seed = before;
	return 2 * syllables + 1;
}

/* Writes at least so many characters. */
static void
write_words(bool is_cyrillic, char separator, unsigned least)
{
	for (unsigned length = write_word(is_cyrillic); length <= least; length += write_word(is_cyrillic))
		putchar_unlocked(separator);
}

/* The last pages are the long ones. */
static bool
is_long(unsigned page)
{
	return page >= scaled(PAGES);
}

static unsigned
pick_page(void)
{
	return below(100) < LONG_PERCENT ? scaled(PAGES) + partly_skewed(scaled(PAGES / 30))
									 : partly_skewed(scaled(PAGES));
}

static void
write_url(unsigned page)
{
	uint64_t before = seed;
	bool is_cyrillic;

	think_of(PAGE, page);
	think_of(HOST, skewed(HOSTS));
	printf("http%s://", below(5) ? "s" : "");
	printf("%s", below(3) ? "" : "www.");
	write_word(false);
	printf("%u.", below(100));
	printf("%s/", ONE_OF(endings));
	think_of(PAGE, ~page);
	printf("%s/", ONE_OF(sections));
	is_cyrillic = below(4) == 0;
	write_words(is_cyrillic, '-', is_long(page) ? 256 + below(400) : below(40));
	printf("?id=%u\t", page);
	seed = before;
}

static void
write_text(Subject subject, unsigned number, unsigned least, unsigned spread)
{
	uint64_t before = seed;
	bool is_cyrillic;

	think_of(subject, number);
	is_cyrillic = below(2);
	write_words(is_cyrillic, ' ', least + below(spread));
	seed = before;
}

static void
write_user(unsigned user)
{
	uint64_t before = seed;
	unsigned region;
	unsigned screen;
	const char *phone;

	think_of(USER, user);
	printf("%lld\t", (long long) (seed >> 1));
	printf("%u\t", below(1U << 31));
	region = skewed(4000);
	screen = skewed(40);
	phone = ONE_OF(phones);
	printf("%u\t%u\t%s\t", region, region % 200, ONE_OF(languages));
	printf("%s\t", ONE_OF(browsers));
	printf("%u\t", 125 - skewed(40));
	printf("%s\t%c\t%s\t", ONE_OF(systems), *phone ? 't' : 'f', phone);
	printf("%u\t%u\t%u\t", 360 + 64 * screen, 640 + 20 * screen, 18 + below(60));
	printf("%u\t", below(3));
	printf("%c\t", below(20) ? 't' : 'f');
	seed = before;
}

static void
write_numbers(void)
{
	static const unsigned limits[] = {50, 300, 900, 3000, 8000, 600, 100, 40, 2000000};

	for (size_t i = 0; i < sizeof(limits) / sizeof(limits[0]); i++)
		printf("%u\t", skewed(limits[i]));
}

static void
write_row(unsigned id)
{
	time_t second = FIRST_SECOND + (uint64_t) id * SECONDS / scaled(ROWS);
	char moment[32];
	unsigned page;
	bool is_search;

	think_of(ROW, id);
	strftime(moment, sizeof(moment), "%F %T", gmtime(&second));
	printf("%u\t%s\t%.10s\t%u\t", id, moment, moment, skewed(3000));
	write_user(partly_skewed(scaled(USERS)));
	page = pick_page();
	write_url(page);
	write_text(TITLE, page, is_long(page) ? 256 : 5, is_long(page) ? 100 : 50);
	putchar_unlocked('\t');
	if (below(3) == 0)
		write_url(pick_page());
	else
		putchar_unlocked('\t');
	is_search = below(100) < SEARCH_PERCENT;
	if (is_search)
		write_text(PHRASE, partly_skewed(scaled(PHRASES)), 8, 25);
	printf("\t%u\t", is_search ? 1 + skewed(30) : 0);
	printf("%s\t", ONE_OF(sources));
	printf("%u\t", below(10) ? 0 : 1 + skewed(500));
	printf("%u\t", below(25) ? 200 : 404);
	printf("%c\t", below(12) ? 'f' : 't');
	printf("%c\t", below(50) ? 'f' : 't');
	write_numbers();
	printf("%.2f\t%u\n", below(40) ? 0 : skewed(50000) / 100.0,
		   9 + (unsigned) (second - FIRST_SECOND) / (7 * 86400));
}

int
main(int argc, char **argv)
{
	uint64_t part;
	uint64_t parts;

	if (argc != 4)
	{
		fprintf(stderr, "usage: %s SCALE PART PARTS\n", argv[0]);
		return 2;
	}
	scale = strtod(argv[1], NULL);
	part = strtoul(argv[2], NULL, 10);
	parts = strtoul(argv[3], NULL, 10);
	for (uint64_t id = scaled(ROWS) * part / parts; id < scaled(ROWS) * (part + 1) / parts; id++)
		write_row(id);
	return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
