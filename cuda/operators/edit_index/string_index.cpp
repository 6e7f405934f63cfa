// Sorts strings by length, and spells them out as symbols.
#include "operators/edit_index/string_index.hpp"

#include "primitives/radix.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr uint32_t kLeftOut = ENGINE_MAX_CHARS + 1;

Words order_keys(Stream &stream, const FieldView &order, const Numbers &rows) {
    const uint32_t *row = rows.data();
    return tabulate<uint64_t>(stream, rows.size(), 8,
                              [=] GPUEXT_SHARED(uint32_t i) { return sortable(order.load(row[i]), order.type); });
}

Words lengths_of(Stream &stream, const FieldView &text, const FieldView &order, const Numbers &rows, bool utf8) {
    const uint32_t *row = rows.data();
    return tabulate<uint64_t>(stream, rows.size(), 32, [=] GPUEXT_SHARED(uint32_t i) {
        const Value value = text.load(row[i]);
        return value.present() && order.load(row[i]).present() ? value.text(utf8).length() : kLeftOut;
    });
}

std::vector<uint32_t> outline_of(Stream &stream, const Words &sorted_lengths) {
    const uint64_t *lengths = sorted_lengths.data();
    const uint32_t count = sorted_lengths.size();
    const Numbers firsts = tabulate<uint32_t>(stream, kLeftOut + 1, 32, [=] GPUEXT_SHARED(uint32_t length) {
        return find_owner([=](uint32_t slot) { return lengths[slot] + 1; }, 0, count, length);
    });
    std::vector<uint32_t> outline(firsts.size());
    stream.to_host(outline.data(), firsts.data(), firsts.bytes());
    return outline;
}

void spell_all(Stream &stream, const FieldView &text, const Numbers &rows, const Words &sorted_lengths, bool utf8,
               DeviceIndex &string_index) {
    const std::vector<LengthClass> classes = classes_of(string_index);
    const LengthClass &last = classes.back();
    const Buffer<LengthClass> stored(stream, classes.data(), classes.size());
    string_index.symbols = {stream, last.first_word + size_t{last.end - last.first} * words_for(classes.size() - 1)};

    const LengthClass *by_length = stored.data();
    const uint32_t *row = rows.data();
    const uint64_t *lengths = sorted_lengths.data();
    uint64_t *symbols = string_index.symbols.data();
    string_index.signatures = tabulate<uint64_t>(stream, rows.size(), 64, [=] GPUEXT_SHARED(uint32_t slot) {
        const LengthClass &strings = by_length[lengths[slot]];
        return spell(text.load(row[slot]).text(utf8),
                     symbols + strings.first_word + size_t{slot - strings.first} * words_for(lengths[slot]));
    });
}

} // namespace

std::vector<LengthClass> classes_of(const DeviceIndex &string_index) {
    const std::vector<uint32_t> &firsts = string_index.outline;
    std::vector<LengthClass> classes;
    uint64_t words = 0;
    for (uint32_t length = 0; length == 0 || firsts[length] < firsts.back(); ++length) {
        classes.push_back({firsts[length], firsts[length + 1], words, -1, 0, 0});
        words += uint64_t{firsts[length + 1] - firsts[length]} * words_for(length);
    }
    return classes;
}

Words sign_strings(Stream &stream, const FieldView &text, uint32_t rows, bool utf8) {
    return tabulate<uint64_t>(stream, rows, 64, [=] GPUEXT_SHARED(uint32_t row) -> uint64_t {
        const Value value = text.load(row);
        return value.present() ? signature_of(value.text(utf8)) : 0;
    });
}

DeviceIndex build_string_index(Stream &stream, const Rows &rows, const FieldView &text, const FieldView *order,
                               bool utf8) {
    Numbers slots = sequence(stream, rows.count);
    if (order) {
        Words keys = order_keys(stream, *order, slots);
        radix_sort(stream, keys, &slots, 0, 64);
    }
    check_interrupt(stream);
    Words lengths = lengths_of(stream, text, order ? *order : text, slots, utf8);
    radix_sort(stream, lengths, &slots, 0, bit_width(kLeftOut));

    DeviceIndex string_index;
    string_index.outline = outline_of(stream, lengths);
    slots.shorten(string_index.outline.back());
    string_index.numbers = gather(stream, rows.slots[Rows::kRight], slots);
    if (order)
        string_index.entries = order_keys(stream, *order, slots);
    check_interrupt(stream);
    spell_all(stream, text, slots, lengths, utf8, string_index);
    return string_index;
}

} // namespace GPUEXT_DEVICE
