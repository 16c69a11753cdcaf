// write_seeds DIRECTORY: a valid request of each kind, for the fuzzer to start from.
#include <filesystem>
#include <fstream>
#include <vector>

#include "agent/protocol.hpp"
#include "transport/tcp/wire.hpp"

using namespace farside;

int main(int argc, char** argv) try {
    if (argc != 2) return 2;
    const std::filesystem::path directory = argv[1];
    create_directories(directory);
    constexpr element pair{scalar::int16, scalar::int32};
    const std::vector<std::pair<action, piece>> commands{
        {put_action, {8, 8}},
        {put_action, {4096, 24, 5, 40}},
        {strong_put_action, {4096, 24, 5, 40}},
        {get_action, {4096, 60'000}},
        {{opcode::accumulate, reduction::sum, {scalar::float64}}, {65'528, 8}},
        {{opcode::fetch_accumulate, reduction::max, {scalar::int32}}, {65'500, 16, 4, 20}},
        {{opcode::fetch_accumulate, reduction::min_location, pair}, {56, 16}},
        {{opcode::compare_swap, reduction::replace, {scalar::uint16}}, {2, 2}},
        {signal_action, {3, 8}},
        {notify_action, {2, 1}},
        {event_action, {0, 24}},
        {guard_action, {0, 1}},
        {call_action, {3, 8}},
        {notice_action, {0, sizeof(notice)}},
        {list_action, {64, 64}},
    };
    int number = 0;
    const auto write_seeds = [&](action what, const auto& there) {
        for (const std::uint32_t key : {0U, 1U}) {
            const std::size_t bytes = command::size_for(there) + padded(what.source_bytes(there.bytes()));
            std::vector<std::byte> exchange(sizeof(tcp::frame) + 2 * bytes);
            const auto reply_bytes =
                static_cast<std::uint32_t>(sizeof(verdict) + (what.fetches() ? 2 * there.bytes() : 0));
            store(exchange.data(),
                  tcp::frame{static_cast<std::uint32_t>(2 * bytes), reply_bytes & 0x7fffffff, key == 1});
            for (const std::size_t at : {std::size_t{0}, bytes}) {
                command::write(&exchange[sizeof(tcp::frame) + at], what, region_id{key}, there);
                if constexpr (requires { there.rows; }) {
                    std::ranges::copy(there.rows, command::rows_of(&exchange[sizeof(tcp::frame) + at]));
                }
            }
            std::ofstream file{directory / std::to_string(number++), std::ios::binary};
            file.exceptions(std::ios::failbit | std::ios::badbit);
            file.put(static_cast<char>(7 * key));
            for (int copy = 0; copy < 2; ++copy) {
                file.write(reinterpret_cast<const char*>(exchange.data()),
                           static_cast<std::streamsize>(exchange.size()));
            }
        }
    };
    for (const auto& [what, there] : commands) write_seeds(what, there);
    constexpr std::array<listed_row, 3> rows{{{0, 8}, {0 - std::uint64_t{64}, 8}, {200, 40}}};
    for (const action what :
         {put_action, get_action, action{opcode::fetch_accumulate, reduction::min_location, pair}}) {
        write_seeds(what, row_list{4096, rows, 56});
    }
    std::array<std::byte, sizeof(tcp::frame) + command::max_size> large_put{};
    store(large_put.data(), tcp::frame{command::max_size + 40'000, sizeof(verdict), 0});
    command::write(&large_put[sizeof(tcp::frame)], put_action, region_id{1}, {4096, 40'000});
    std::ofstream file{directory / "large_put", std::ios::binary};
    return file.put(7).write(reinterpret_cast<const char*>(large_put.data()), large_put.size()) ? 0 : 1;
} catch (const std::exception&) {
    return 1;
}
