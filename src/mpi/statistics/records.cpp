#include "mpi/statistics/records.hpp"

#include <algorithm>

namespace farside::mpi::statistics {
namespace {

template <class T, std::size_t Size>
void add_each(std::array<T, Size>& to, const std::array<T, Size>& more) {
    for (std::size_t index = 0; index < Size; ++index) {
        if constexpr (std::is_same_v<T, amount>) {
            to[index] += more[index];
        } else {
            add_each(to[index], more[index]);
        }
    }
}

}  // namespace

void window_record::count(kind what, path way, const amount& one) {
    at(at(operations, what), std::ranges::lower_bound(size_limits, one.bytes) - size_limits.begin()) += one;
    at(paths, way) += one;
}

void window_record::add(const window_record& other) {
    if (name.view().empty()) name = other.name;
    if (transports.view().size() < other.transports.view().size()) transports = other.transports;
    if (made_as != other.made_as) made_as = flavor::mixed;
    ranks = std::max(ranks, other.ranks);
    windows += other.windows;
    add_each(operations, other.operations);
    add_each(paths, other.paths);
    add_each(waits, other.waits);
}

void job_record::add(const job_totals& more) {
    totals = {totals.ranks + more.ranks, totals.ns + more.ns,
              totals.declined_windows + more.declined_windows};
}

void job_record::add(const window_record& more) {
    if (const auto [known, is_new] = windows.try_emplace(more.id, more); !is_new) known->second.add(more);
}

void job_record::add(const rail_record& more) {
    rail_record& sum = rails[std::string{more.name.view()}];
    sum = {more.name, sum.requests + more.requests, sum.striped_bytes + more.striped_bytes};
}

}  // namespace farside::mpi::statistics
