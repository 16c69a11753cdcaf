#pragma once

#include <string>
#include <vector>

#include "report.hpp"

namespace bench {

// An SVG image of the speed-ups that count towards the means, with a panel for each flavour. Empty if there
// are none.
std::string draw_chart(const std::vector<row>& rows, const std::string& host);

}  // namespace bench
