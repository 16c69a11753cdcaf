// The transfer calls. Each is a ladder, whose steps do nothing when they decline: one word, which takes no
// call in mapped memory; contiguous scalars; and everything else.
#include "mpi/counted_calls.hpp"
#include "mpi/entry_points.hpp"
#include "mpi/requests.hpp"
#include "mpi/statements.hpp"

namespace farside::mpi {
namespace {

// Out of line, and with few enough arguments to be jumped to. `extra` is the request or the expected value.
template <opcode Code, std::size_t Bytes, class... Extra>
[[gnu::noinline, gnu::flatten]] int request_word(const target& to, action what, std::uint64_t offset,
                                                 const std::byte* source, std::byte* result,
                                                 Extra... extra) noexcept {
    note_call(Code == opcode::put ? "A put" : Code == opcode::get ? "A get" : "An atomic", to.label);
    what.code = Code;
    if constexpr (Code == opcode::put) what = put_action;
    if constexpr (Code == opcode::get) what = get_action;
    requester& via = *to.requests.load(std::memory_order_relaxed);
    if constexpr (Code == opcode::compare_swap) {
        swap_operands operands;
        via.issue_tiny(what, to.key, offset, Bytes, operands.pack(source, extra..., Bytes), result);
    } else {
        [[maybe_unused]] const pending left{&via,
                                            via.issue_tiny(what, to.key, offset, Bytes, source, result)};
        ((*extra = new_request(left, what.fetches(), to.label)), ...);
    }
    return MPI_SUCCESS;
}

template <opcode Code, class Word, class Decline, class... Request>
[[gnu::always_inline]] inline int on_word(window& where, const operation& asked, scalar kind, Decline decline,
                                          Request... request) {
    if (!where.is_open_to(asked.rank)) [[unlikely]] {
        return decline();
    }
    const target& to = where.regions()[asked.rank];
    std::uint64_t offset = 0;
    const std::uint64_t unit = to.unit();
    if (!try_offset(unit, asked.displacement, offset)) [[unlikely]] {
        return decline();
    }
    const action what{Code, asked.op, {kind}};
    const auto* expected = static_cast<const std::byte*>(asked.compare);

    if (to.maps(offset, sizeof(Word))) [[likely]] {
        if (!try_perform_word<Word>(to.memory, what, offset, source_of(asked), expected, result_of(asked))) {
            [[unlikely]] { return decline(); }
        }
        where.note_inline(what);
        ((*request = finished_request()), ...);
        return MPI_SUCCESS;
    }
    if (unit == 0 || !to.is_requested(offset, sizeof(Word))) return decline();
    where.note_staged();
    if constexpr (Code == opcode::compare_swap) {
        return request_word<Code, sizeof(Word)>(to, what, offset, source_of(asked), result_of(asked),
                                                expected);
    } else {
        return request_word<Code, sizeof(Word)>(to, what, offset, source_of(asked), result_of(asked),
                                                request...);
    }
}

// Returns what decline() does, unless the operation reads, replaces or sums one word.
template <opcode Code, class Decline, class... Request>
[[gnu::always_inline]] inline int on_one_word(MPI_Win win, const operation& asked, Decline decline,
                                              Request... request) {
    if (asked.count != 1 || asked.op > reduction::sum || ((request == nullptr) || ...)) [[unlikely]] {
        return decline();
    }
    const scalar_type* type = plain_type_of(asked);
    if (type == nullptr) [[unlikely]] {
        return decline();
    }
    served_window* found = find_window(win);
    if (found == nullptr) [[unlikely]] {
        return decline();
    }
    window& where = *found->core;
    if (Code == opcode::put ? where.is_strong() : Code != opcode::get && where.regions().wants_adapter()) {
        [[unlikely]] { return decline(); }
    }

    const word_kind word = type->word;
    constexpr bool is_atomic = Code != opcode::put && Code != opcode::get;
    if (word == word_kind::integer64 || (!is_atomic && word == word_kind::real64)) [[likely]] {
        return on_word<Code, std::uint64_t>(where, asked, scalar::uint64, decline, request...);
    }
    if (word == word_kind::integer32 || (!is_atomic && word == word_kind::real32)) {
        return on_word<Code, std::uint32_t>(where, asked, scalar::uint32, decline, request...);
    }
    if constexpr (Code == opcode::accumulate || Code == opcode::fetch_accumulate) {
        if (word == word_kind::real64) {
            return on_word<Code, double>(where, asked, scalar::float64, decline, request...);
        }
        if (word == word_kind::real32) {
            return on_word<Code, float>(where, asked, scalar::float32, decline, request...);
        }
    }
    return decline();
}

// `State` turns the arguments before the window into an operation.
template <call_name Name, opcode Code, auto State, class... Request>
struct transfer;

template <call_name Name, opcode Code, class... Args, operation (*State)(Args...), class... Request>
struct transfer<Name, Code, State, Request...> {
    static int call(Args... arguments, MPI_Win win, Request... request) {
        const auto decline = [=]() __attribute__((always_inline)) {
            return call_in_full(arguments..., win, request...);
        };
        return on_one_word<Code>(win, State(arguments...), decline, request...);
    }

    [[gnu::noinline]] static int call_in_full(Args... arguments, MPI_Win win, Request... request) {
        const auto body = [=](served_window & where) __attribute__((always_inline)) {
            (required(request, "request"), ...);
            const operation asked = State(arguments...);
            [[maybe_unused]] const pending left = start_transfer(*where.core, asked);
            ((*request = request_for(left, action{Code}.fetches(), win)), ...);
        };
        return serve<Name>(win, body, arguments..., win, request...);
    }
};

template <call_name Name, opcode Code, auto State, class... Request>
void add(entry_points& calls) {
    calls.add(
        Name.text.data(),
        counted<transfer<Name, Code, State, Request...>::call, State, 0, MPI_Win, Request...>::choose());
}

}  // namespace

void add_transfer_calls(entry_points& calls) {
    add<"MPI_Put", opcode::put, put<int>>(calls);
    add<"MPI_Put_c", opcode::put, put<MPI_Count>>(calls);
    add<"MPI_Rput", opcode::put, put<int>, MPI_Request*>(calls);
    add<"MPI_Rput_c", opcode::put, put<MPI_Count>, MPI_Request*>(calls);
    add<"MPI_Get", opcode::get, get<int>>(calls);
    add<"MPI_Get_c", opcode::get, get<MPI_Count>>(calls);
    add<"MPI_Rget", opcode::get, get<int>, MPI_Request*>(calls);
    add<"MPI_Rget_c", opcode::get, get<MPI_Count>, MPI_Request*>(calls);
    add<"MPI_Accumulate", opcode::accumulate, accumulate<int>>(calls);
    add<"MPI_Accumulate_c", opcode::accumulate, accumulate<MPI_Count>>(calls);
    add<"MPI_Raccumulate", opcode::accumulate, accumulate<int>, MPI_Request*>(calls);
    add<"MPI_Raccumulate_c", opcode::accumulate, accumulate<MPI_Count>, MPI_Request*>(calls);
    add<"MPI_Get_accumulate", opcode::fetch_accumulate, get_accumulate<int>>(calls);
    add<"MPI_Get_accumulate_c", opcode::fetch_accumulate, get_accumulate<MPI_Count>>(calls);
    add<"MPI_Rget_accumulate", opcode::fetch_accumulate, get_accumulate<int>, MPI_Request*>(calls);
    add<"MPI_Rget_accumulate_c", opcode::fetch_accumulate, get_accumulate<MPI_Count>, MPI_Request*>(calls);
    add<"MPI_Fetch_and_op", opcode::fetch_accumulate, fetch_and_op>(calls);
    add<"MPI_Compare_and_swap", opcode::compare_swap, compare_and_swap>(calls);
}

}  // namespace farside::mpi
