// Whether a requester could have written a command. Its addresses are another matter.
#pragma once

#include <optional>

#include "agent/exposure.hpp"

namespace farside {

bool is_valid(action what, const piece& there);

// For a command that is valid for as many contiguous bytes. Returns the offsets between which the rows lie,
// or nothing if they are not valid.
std::optional<offset_range> hull_if_valid(action what, const row_list& there);

}  // namespace farside
