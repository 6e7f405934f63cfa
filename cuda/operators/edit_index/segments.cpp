// Decides how the strings of each length are cut, and builds their keys.
#include "operators/edit_index/segments.hpp"

#include <map>
#include <string_view>

#include "operators/edit_index/cuts.hpp"
#include "operators/join/hash_table.hpp"

namespace GPUEXT_DEVICE {
namespace {

// Costs, in tests of a signature.
constexpr double kLookupCost = kSharesHostMemory ? 1000 : 300;
constexpr double kEntryCost = kSharesHostMemory ? 80 : 150;
constexpr double kIndexCost = kSharesHostMemory ? 1e5 : 1e8;

// Beyond so many edits most signatures pass, and a string costs its length.
constexpr int kScreenedEdits = 5;

// Names are far from random: each symbol of a key leaves about this share of them.
constexpr double kSharePerSymbol = 0.27;

// A letter that may stand anywhere leaves this share, and only so many of a string's letters tell it from others.
constexpr double kSharePerLetter = 0.4;
constexpr int kTellingLetters = 14;

// One symbol of each class, with the commonest first.
constexpr std::string_view kByFrequency = "earnilostmdchubygkpwfvjzxq [\\]^_";

constexpr int kMostEdits = 24;
static_assert(kMostEdits + kMostKept < kCutsPerLength);
constexpr double kMostKeys = 28;

// An index takes at most this share of the working memory while it is built.
constexpr uint64_t kMemoryShare = 2;
constexpr uint64_t kEntryBytes = 28;

double binomial(int n, int k) { return k == 0 ? 1 : binomial(n - 1, k - 1) * n / k; }

// Calls found() for each way to go on from a segment, with "more" still to choose, such that the shift ends as "last".
template <typename Found>
void choose_segments(SegmentChoice &choice, int chosen, int more, int next, int segments, int shift,
                     std::optional<int> last, const Found &found) {
    if (more == 0 || chosen == kMostKept) {
        if (!last || std::abs(*last - shift) <= segments - next)
            found();
        return;
    }
    for (int segment = next; segment + more <= segments; ++segment) {
        const int reach = last ? segment - next : 0;
        for (int moved = shift - reach; moved <= shift + reach; ++moved) {
            choice.segments[chosen] = segment;
            choice.shifts[chosen] = static_cast<int8_t>(moved);
            choose_segments(choice, chosen + 1, more - 1, segment + 1, segments, moved, last, found);
        }
    }
}

// The classes are dealt out to and fro, so that each segment tells about as much.
uint32_t classes_in(const SegmentChoice &choice, int kept, int segments) {
    uint32_t classes = 0;
    for (int rank = 0; rank < static_cast<int>(kByFrequency.size()); ++rank) {
        const int segment = rank / segments % 2 ? segments - 1 - rank % segments : rank % segments;
        if (std::count(choice.segments, choice.segments + kept, segment) > 0)
            classes |= with_symbol(0, kByFrequency[rank]);
    }
    return classes;
}

double lookups_of(const IndexDemand &demand, int edits, int kept) {
    return binomial(edits + kept, kept) * (demand.cuts_alphabet ? 1 : max(1.0, 0.3 * edits * (kept + 1)));
}

// The share of one length's strings that a probe reads.  With no segment kept, it reads all that have its own keys.
double share_read(const IndexDemand &demand, int length, int kept) {
    const int edits = demand.edits[length];
    if (kept == 0)
        return demand.block_share;
    const double of_whole = demand.cuts_alphabet ? std::pow(kSharePerLetter, min(length, kTellingLetters))
                                                 : std::pow(kSharePerSymbol, length);
    return demand.block_share * lookups_of(demand, edits, kept) *
           std::pow(of_whole, kept / static_cast<double>(edits + kept));
}

// The cost of one probe's visit to the strings of one length.
double visit_cost(const IndexDemand &demand, int length, int kept, double strings) {
    const int edits = demand.edits[length];
    const double reading =
        strings * share_read(demand, length, kept) * (edits <= kScreenedEdits || demand.cuts_alphabet ? 2 : length);
    return kept == 0 ? reading
                     : reading + lookups_of(demand, edits, kept) * kLookupCost +
                           strings * binomial(edits + kept, kept) * kEntryCost / demand.probes;
}

// Returns the segments to keep, and adds what that saves a probe.
int choose_kept(const IndexDemand &demand, int length, double strings, double most_keys, double &saved) {
    const int edits = demand.edits[length];
    const double plain = visit_cost(demand, length, 0, strings);
    double least = plain;
    int best = 0;
    for (int kept = 1; kept <= (edits > 0 ? kMostKept : 1) && edits + kept <= length && edits <= kMostEdits; ++kept) {
        const double cost = visit_cost(demand, length, kept, strings);
        if (binomial(edits + kept, kept) <= most_keys && (cost < least || demand.method == ENGINE_METHOD_SEGMENTS)) {
            least = cost;
            best = kept;
        }
    }
    saved += best > 0 ? (plain - least) * (2 * edits + 1) : 0;
    return best;
}

void write_keys(Stream &stream, const StringIndexView &view, const uint32_t *first_entries, const uint32_t *blocks,
                uint32_t slots, size_t weight, uint64_t *entries) {
    for_each_index(stream, slots, weight, [=] GPUEXT_SHARED(uint32_t slot) {
        const int length =
            static_cast<int>(find_owner([=](uint32_t i) { return view.classes[i].end; }, 0, view.longest, slot));
        const LengthClass strings = view.classes[length];
        if (strings.edits < 0)
            return;
        const uint32_t *list = view.lists + strings.first_list + (strings.kept ? 2 * strings.edits + 1 : 0);
        uint64_t *entry = entries + first_entries[length] + size_t{slot - strings.first} * (list[1] - list[0]);
        const uint64_t *words = view.string(strings, length, slot);
        const uint32_t block = view.with_prefix(blocks ? blocks[slot] : 0, words, length);
        for (uint32_t choice = list[0]; choice < list[1]; ++choice) {
            uint64_t key = 0;
            segment_key(strings, length, view.cuts, view.choices[choice], words, view.signatures[slot], length, block,
                        key);
            *entry++ = key | slot;
        }
    });
}

Words signatures_of(Stream &stream, const Words &entries, const uint64_t *by_slot) {
    const uint64_t *entry = entries.data();
    return tabulate<uint64_t>(stream, entries.size(), 4,
                              [=] GPUEXT_SHARED(uint32_t i) { return by_slot[label_in(entry[i])]; });
}

} // namespace

SegmentPlan::SegmentPlan(std::vector<LengthClass> &classes, const IndexDemand &demand) : slots_(classes.back().end) {
    const double most_keys = min<double>(
        kMostKeys, static_cast<double>(min<uint64_t>(Scratch::limits.total / kMemoryShare / kEntryBytes, INT32_MAX)) /
                       max(slots_, 1U));
    std::vector<int> kept(classes.size());
    double saved = 0;
    for (size_t length = 0; length < classes.size() && demand.method != ENGINE_METHOD_SWEEP; ++length) {
        const double strings = classes[length].end - classes[length].first;
        double saving = 0;
        if (strings > 0 && demand.edits[length] >= 0)
            kept[length] = choose_kept(demand, static_cast<int>(length), strings, most_keys, saving);
        saved += saving * demand.probes * strings / slots_;
    }
    const bool cuts = saved > kIndexCost || demand.method == ENGINE_METHOD_SEGMENTS;

    std::map<std::pair<int, int>, uint32_t> first_lists;
    for (size_t length = 0; length < classes.size(); ++length) {
        LengthClass &strings = classes[length];
        first_entries_.push_back(entries_);
        strings.kept = cuts ? kept[length] : 0;
        if (strings.kept > 0 || demand.has_blocks) {
            strings.edits = static_cast<int16_t>(strings.kept ? demand.edits[length] : 0);
            const auto [known, is_new] = first_lists.try_emplace({strings.edits, strings.kept});
            strings.first_list = known->second =
                is_new ? add_lists(strings.edits, strings.kept, demand.cuts_alphabet) : known->second;
            const auto keys = static_cast<uint32_t>(std::lround(binomial(strings.edits + strings.kept, strings.kept)));
            entries_ += uint64_t{strings.end - strings.first} * keys;
            most_keys_ = max(most_keys_, keys);
            has_segments_ |= strings.kept > 0;
            cuts_strings_ |= strings.kept > 0 && !demand.cuts_alphabet;
        }
        shares_read_.push_back(
            demand.edits[length] < 0 ? 0 : min(share_read(demand, static_cast<int>(length), strings.kept), 1.0));
        outline_.push_back(demand.prefix << 16 | (strings.edits + 1) << 8 |
                           (strings.kept > 0 && demand.cuts_alphabet) << 7 | strings.kept);
    }
}

uint32_t SegmentPlan::add_lists(int edits, int kept, bool cuts_alphabet) {
    const uint32_t first = lists_.size();
    SegmentChoice choice{};
    const auto add = [&](std::optional<int> difference) {
        lists_.push_back(choices_.size());
        choose_segments(choice, 0, kept, 0, edits + kept, 0, cuts_alphabet ? std::nullopt : difference, [&] {
            choice.classes = cuts_alphabet && kept > 0 ? classes_in(choice, kept, edits + kept) : 0;
            choices_.push_back(choice);
        });
    };
    for (int difference = -edits; kept > 0 && difference <= edits; ++difference)
        add(difference);
    add(std::nullopt);
    lists_.push_back(choices_.size());
    return first;
}

void SegmentPlan::store(Stream &stream, StringIndexView &view) {
    stored_lists_ = {stream, lists_.data(), lists_.size()};
    stored_choices_ = {stream, choices_.data(), choices_.size()};
    view.lists = stored_lists_.data();
    view.choices = stored_choices_.data();
}

DeviceIndex SegmentPlan::build(Stream &stream, StringIndexView view, const uint32_t *blocks) const {
    Flags cuts = cuts_strings_ ? choose_cuts(stream, view) : Flags();
    view.cuts = cuts.data();
    const Numbers first_entries(stream, first_entries_.data(), first_entries_.size());
    Words entries(stream, entries_);
    write_keys(stream, view, first_entries.data(), blocks, slots_, size_t{32} * most_keys_, entries.data());
    DeviceIndex index = table_of(stream, std::move(entries));
    check_interrupt(stream);
    index.signatures =
        signatures_of(stream, index.entries, view.screens_second ? view.second_signatures : view.signatures);
    index.outline = outline_;
    index.cuts = std::move(cuts);
    return index;
}

} // namespace GPUEXT_DEVICE
