#include <nlohmann/json.hpp>

#include "mpi/statistics/reports.hpp"

namespace farside::mpi::statistics {
namespace {

using json = nlohmann::ordered_json;

double seconds(std::uint64_t ns) { return static_cast<double>(ns) / 1e9; }

json json_of(const amount& of) {
    return {{"calls", of.calls}, {"bytes", of.bytes}, {"seconds", seconds(of.ns)}};
}

json json_of(const window_record& window, std::size_t number, const job_totals& job) {
    json made{{"number", number},        {"name", window.name.view()},
              {"count", window.windows}, {"flavor", at(flavor_names, window.made_as)},
              {"ranks", window.ranks},   {"transports", window.transports.view()}};
    for (std::size_t what = 0; what < kind_names.size(); ++what) {
        json& entry = made["operations"][kind_names[what]] = json_of(sum_of(window.operations[what]));
        for (const amount& of_size : window.operations[what]) entry["calls_by_size"].push_back(of_size.calls);
    }
    for (std::size_t way = 0; way < path_names.size(); ++way) {
        made["paths"][path_names[way]] = json_of(window.paths[way]);
    }
    for (std::size_t cause = 0; cause < wait_names.size(); ++cause) {
        made["waits"][wait_names[cause]] = {{"calls", window.waits[cause].calls},
                                            {"seconds", seconds(window.waits[cause].ns)}};
    }
    made["advice"] = advice_for(window, job);
    return made;
}

}  // namespace

std::string as_json(const job_record& job) {
    json made{{"ranks", job.totals.ranks},
              {"seconds", seconds(job.totals.ns)},
              {"windows_left_to_host", job.totals.declined_windows},
              {"size_limits", size_limits},
              {"windows", json::array()},
              {"rails", json::array()}};
    std::size_t number = 0;
    for (const auto& [id, window] : job.windows) {
        made["windows"].push_back(json_of(window, ++number, job.totals));
    }
    for (const auto& [name, rail] : job.rails) {
        made["rails"].push_back(
            {{"name", name}, {"requests", rail.requests}, {"striped_bytes", rail.striped_bytes}});
    }
    return made.dump(2, ' ', false, json::error_handler_t::replace) + "\n";
}

}  // namespace farside::mpi::statistics
