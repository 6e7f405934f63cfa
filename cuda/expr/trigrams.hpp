// pg_trgm's scores, from the trigrams that the server has made of each string.
#pragma once

#include "engine_trigrams.h"
#include "expr/value.hpp"

namespace GPUEXT_DEVICE {

// A bit that only one of two signatures has stands for at least one trigram that the other string lacks.
struct TrigramSignature {
    static constexpr int kWords = ENGINE_SIGNATURE_WORDS / 2;

    uint64_t words[kWords];

    GPUEXT_INLINE int bits_not_in(const TrigramSignature &other) const {
        int bits = 0;
        for (int i = 0; i < kWords; ++i)
            bits += count_bits(words[i] & ~other.words[i]);
        return bits;
    }
};

// The most trigrams that two sets of these sizes can share.
GPUEXT_INLINE int most_common(const TrigramSignature &a, int a_size, const TrigramSignature &b, int b_size) {
    return max(min(a_size - a.bits_not_in(b), b_size - b.bits_not_in(a)), 0);
}

// It reads nothing beyond the value, whatever its bytes are.
class Trigrams {
  public:
    GPUEXT_INLINE explicit Trigrams(const Value &value) : bytes_(value.bytes) {
        const uint32_t words = min<uint32_t>(value.size, ENGINE_MAX_STRING_BYTES) / sizeof(uint32_t);
        if (words <= ENGINE_TRIGRAM_HEADER_WORDS)
            return;
        size_ = static_cast<int>(min(word(ENGINE_SIGNATURE_WORDS), words - ENGINE_TRIGRAM_HEADER_WORDS));
        length_ = size_ > 0 ? static_cast<int>(words) - ENGINE_TRIGRAM_HEADER_WORDS - size_ : 0;
    }

    // The set.
    GPUEXT_INLINE int size() const { return size_; }
    GPUEXT_INLINE uint32_t operator[](int i) const { return word(ENGINE_TRIGRAM_HEADER_WORDS + i); }

    GPUEXT_INLINE TrigramSignature signature() const {
        TrigramSignature signature{};
        for (int i = 0; size_ > 0 && i < TrigramSignature::kWords; ++i)
            signature.words[i] = word(2 * i) | uint64_t{word(2 * i + 1)} << 32;
        return signature;
    }

    // The trigram's place in the set, or -1.
    GPUEXT_INLINE int find(uint32_t trigram) const {
        const uint32_t bit = engine_trigram_bit(trigram);
        if (size_ == 0 || !(word(static_cast<int>(bit / 32)) >> bit % 32 & 1))
            return -1;
        int low = 0;
        for (int span = size_; span > 1; span -= span / 2)
            low += (*this)[low + span / 2] <= trigram ? span / 2 : 0;
        return (*this)[low] == trigram ? low : -1;
    }

    // The sequence.
    GPUEXT_INLINE int length() const { return length_; }
    GPUEXT_INLINE uint32_t trigram_at(int place) const {
        return (*this)[min<int>(static_cast<int>(step(place) % ENGINE_STARTS_WORD), size_ - 1)];
    }
    GPUEXT_INLINE bool starts_word(int place) const { return step(place) & ENGINE_STARTS_WORD; }
    GPUEXT_INLINE bool ends_word(int place) const { return place + 1 == length_ || starts_word(place + 1); }
    GPUEXT_INLINE int next_same(int place) const { return static_cast<int>(step(place) >> ENGINE_NEXT_SHIFT); }

  private:
    GPUEXT_INLINE uint32_t step(int place) const { return (*this)[size_ + place]; }

    // On a GPU the server's values lie on whole words.  Any other must not make a fault.
    GPUEXT_INLINE uint32_t word(int i) const {
#ifdef __CUDA_ARCH__
        return reinterpret_cast<const uint32_t *>(bytes_ - reinterpret_cast<uint64_t>(bytes_) % sizeof(uint32_t))[i];
#else
        return engine_load_half(bytes_ + sizeof(uint32_t) * i);
#endif
    }

    const uint8_t *bytes_;
    int size_ = 0;
    int length_ = 0;
};

// Calls note(i, is_common) for at least those places in the first set whose trigram the second has too.
template <typename Note> GPUEXT_INLINE void intersect(const Trigrams &a, const Trigrams &b, Note note) {
    constexpr int kLopsided = 4;
    if (a.size() * kLopsided < b.size()) {
        for (int i = 0; i < a.size(); ++i)
            note(i, b.find(a[i]) >= 0);
    } else if (b.size() * kLopsided < a.size()) {
        for (int j = 0; j < b.size(); ++j)
            if (const int i = a.find(b[j]); i >= 0)
                note(i, true);
    } else {
        for (int i = 0, j = 0; i < a.size() && j < b.size();) {
            const uint32_t left = a[i];
            const uint32_t right = b[j];
            note(i, left == right);
            i += left <= right;
            j += right <= left;
        }
    }
}

struct CommonCount {
    int &count;
    GPUEXT_INLINE void operator()(int /* place */, bool is_common) const { count += is_common; }
};

GPUEXT_INLINE int count_common(const Trigrams &a, const Trigrams &b) {
    int count = 0;
    intersect(a, b, CommonCount{count});
    return min(count, min(a.size(), b.size()));
}

GPUEXT_INLINE float trigram_score(int common, int a_size, int b_size) {
    return common == 0 ? 0 : static_cast<float>(common) / static_cast<float>(max(a_size + b_size - common, common));
}

GPUEXT_RARE Value trigram_similarity(const Trigrams &a, const Trigrams &b) {
    return Value::of_real(trigram_score(count_common(a, b), a.size(), b.size()));
}

// pg_trgm's greedy pass.  Wherever a window may end it takes the best start, the earliest of equal ones, and never
// goes back behind that.  The result is undecided if that takes too long for one thread.
GPUEXT_RARE Value word_similarity(const Trigrams &term, const Trigrams &text, bool is_strict) {
    constexpr int kMostSteps = 1 << 20;
    constexpr int kRecent = 64;
    uint64_t recent = 0; // whether the term has each of the last trigrams, the latest lowest
    int first = is_strict ? 0 : -1;
    int steps = 0;
    float best = 0;

    for (int last = 0; last < text.length(); ++last) {
        recent = recent << 1 | (term.find(text.trigram_at(last)) >= 0);
        if (!(is_strict ? text.ends_word(last) : recent & 1))
            continue;
        first = first < 0 ? last : first;
        if ((steps += last - first) > kMostSteps)
            return Value::undecided();

        float highest = 0;
        for (int start = last, earliest = first, common = 0, distinct = 0; start >= earliest; --start) {
            if (text.next_same(start) > last) {
                ++distinct;
                common += last - start < kRecent ? static_cast<int>(recent >> (last - start) & 1)
                                                 : term.find(text.trigram_at(start)) >= 0;
            }
            if (is_strict && !text.starts_word(start))
                continue;
            if (const float score = trigram_score(common, term.size(), distinct); score >= highest) {
                highest = score;
                first = start;
            }
        }
        best = max(best, highest);
    }
    return Value::of_real(best);
}

} // namespace GPUEXT_DEVICE
