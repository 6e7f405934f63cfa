// The Jaro-Winkler similarity of two strings, which is Jaro's if no prefix counts.  Both have at most ENGINE_MAX_CHARS
// characters.
#pragma once

#include "expr/text.hpp"

namespace GPUEXT_DEVICE {

constexpr int kWinklerPrefix = 4;

// It grows with the matches and the prefix, and falls with the transpositions.
GPUEXT_SHARED inline double jaro_winkler_score(int source_length, int target_length, int matches, int transpositions,
                                               int prefix) {
    if (matches == 0)
        return source_length + target_length == 0;
    const double found = matches;
    const double jaro = (found / source_length + found / target_length + (found - transpositions) / found) / 3;
    return jaro > 0.7 ? jaro + prefix * 0.1 * (1 - jaro) : jaro;
}

GPUEXT_RARE double jaro_winkler(Text source, Text target, int longest_prefix) {
    const int source_length = static_cast<int>(source.length());
    const int target_length = static_cast<int>(target.length());
    const int reach = max(max(source_length, target_length) / 2 - 1, 0);
    bool taken[ENGINE_MAX_CHARS];
    uint32_t matched[ENGINE_MAX_CHARS];
    for (int i = 0; i < target_length; ++i)
        taken[i] = false;

    int matches = 0;
    int prefix = 0;
    Text window = target;
    for (int i = 0; i < source_length && !window.empty(); ++i) {
        const uint32_t character = source.next();
        Text rest = window;
        for (int j = max(i - reach, 0); j <= i + reach && !rest.empty(); ++j) {
            if (rest.next() != character || taken[j])
                continue;
            taken[j] = true;
            matched[matches++] = character;
            prefix += prefix == i && j == i;
            break;
        }
        if (i >= reach)
            window.next();
    }

    int misplaced = 0;
    for (int i = 0, j = 0; i < matches; ++j)
        if (const uint32_t character = target.next(); taken[j])
            misplaced += character != matched[i++];
    return jaro_winkler_score(source_length, target_length, matches, misplaced / 2, min(prefix, longest_prefix));
}

} // namespace GPUEXT_DEVICE
