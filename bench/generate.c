/*
 * generate.c
 *		Writes one of the benchmark's tables in COPY's text format.
 *
 * The rows depend on nothing but the arguments.
 */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORDS 10000000
#define TERMS 25
#define CUSTOMERS 15000000
#define ORDERS 15000000
#define SALES 50000000
#define SELLERS 10000
#define PRODUCTS 100000
#define BIDS 30000000

/* As in NEXMark: 46 bids for every 3 auctions and every person, and half of them on a hot auction. */
#define BIDS_PER_SECOND 10000
#define OPEN_AUCTIONS 100

static uint64_t seed;
static double scale;

/* SplitMix64. */
static unsigned
below(unsigned limit)
{
	uint64_t x = seed += 0x9E3779B97F4A7C15;

	x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
	x = (x ^ x >> 27) * 0x94D049BB133111EB;
	return (x ^ x >> 31) % limit;
}

static unsigned
scaled(unsigned rows)
{
	return rows * scale < 1 ? 1 : (unsigned) (rows * scale);
}

static void
word_row(unsigned id)
{
	char word[21] = {0};

	for (unsigned i = 3 + below(18); i-- > 0;)
		word[i] = (char) ('a' + below(26));
	printf("%u\t%s\n", id, word);
}

static void
customer_row(unsigned id)
{
	printf("%u\t%u\n", id, below(25));
}

static void
order_row(unsigned id)
{
	unsigned customer = 1 + below(scaled(CUSTOMERS));
	unsigned cents = below(1000001);
	unsigned second = below(30 * 86400);

	printf("%u\t%u\t%u.%02u\t2024-01-%02u %02u:%02u:%02u\n", id, customer, cents / 100, cents % 100,
		   1 + second / 86400, second / 3600 % 24, second / 60 % 60, second % 60);
}

static void
sale_row(unsigned id)
{
	unsigned product = 1 + below(scaled(PRODUCTS));
	unsigned seller = 1 + below(scaled(SELLERS));

	(void) id;
	printf("%u\t%u\t%u\n", product, seller, below(1000));
}

static void
seller_row(unsigned id)
{
	printf("%u\t%u\n", id, below(5));
}

static void
product_row(unsigned id)
{
	printf("%u\t%u\n", id, below(100));
}

static void
bid_row(unsigned id)
{
	unsigned newest = OPEN_AUCTIONS + (unsigned) (id * 3ULL / 46);
	unsigned auction = below(2) ? newest - newest % OPEN_AUCTIONS : newest - below(OPEN_AUCTIONS);
	unsigned bidder = below(1 + id / 46);
	unsigned second = id / BIDS_PER_SECOND;

	printf("%u\t%u\t%u\t2024-01-%02u %02u:%02u:%02u.%04u+00\n", auction, bidder, 100 + below(1000000),
		   1 + second / 86400, second / 3600 % 24, second / 60 % 60, second % 60, id % BIDS_PER_SECOND);
}

static const struct
{
	const char *name;
	unsigned rows;
	void (*write_row)(unsigned id);
} tables[] = {
	{"words", WORDS, word_row},			 {"terms", TERMS, word_row}, {"customer", CUSTOMERS, customer_row},
	{"orders", ORDERS, order_row},		 {"sales", SALES, sale_row}, {"sellers", SELLERS, seller_row},
	{"products", PRODUCTS, product_row}, {"bids", BIDS, bid_row},
};

/* Keys from 1 to "keys".  Each is a number drawn with a density of x to the power of -skew, rounded. */
static int
write_zipf_keys(unsigned rows, unsigned keys, double skew)
{
	double span = 2.0 * keys + 1;

	while (rows-- > 0)
	{
		double share = (below(UINT32_MAX) + 0.5) / UINT32_MAX;
		double twice =
			skew == 1 ? pow(span, share) : pow(1 + share * (pow(span, 1 - skew) - 1), 1 / (1 - skew));

		printf("%u\n", (unsigned) fmin(floor((twice + 1) / 2), keys));
	}
	return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int
main(int argc, char **argv)
{
	if (argc == 5 && strcmp(argv[1], "zipf") == 0)
		return write_zipf_keys(strtoul(argv[2], NULL, 10), strtoul(argv[3], NULL, 10), strtod(argv[4], NULL));
	for (size_t i = 0; argc == 3 && i < sizeof(tables) / sizeof(tables[0]); i++)
	{
		if (strcmp(argv[1], tables[i].name) != 0)
			continue;
		seed = (i + 1) << 32;
		scale = strtod(argv[2], NULL);
		for (unsigned id = 1; id <= (tables[i].rows == TERMS ? TERMS : scaled(tables[i].rows)); id++)
			tables[i].write_row(id);
		return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
	}
	fprintf(stderr, "usage: %s TABLE SCALE\n       %s zipf ROWS KEYS SKEW\n", argv[0], argv[0]);
	return 2;
}
