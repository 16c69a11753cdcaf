// The transfer calls. Each first tries the inline path, which makes no call for a small put or get and needs
// no stack frame. Whatever that declines goes on, with the same arguments, to the path that can do anything.
#include "mpi/entry_points.hpp"
#include "mpi/operation.hpp"
#include "mpi/requests.hpp"

namespace farside::mpi {
namespace {

// Calls use(source, result) with the buffers of a plain operation.
template <class Use>
[[gnu::always_inline]] inline auto with_buffers(const operation& asked, std::size_t bytes, Use use) {
    auto* result = static_cast<std::byte*>(const_cast<void*>(asked.result.address));
    if (asked.code == opcode::compare_swap) return use(swap_operands{asked, bytes}.bytes.data(), result);
    return use(static_cast<const std::byte*>(asked.source.address), result);
}

template <class... Request>
[[gnu::always_inline]] inline bool try_inline(const operation& asked, MPI_Win win, Request... request) {
    served_window* where = find_window(win);
    if (where == nullptr || ((request == nullptr) || ...)) return false;
    const plain_operation plain = as_plain(*where->core, asked);
    if (plain.to == nullptr || !plain.to->reaches_inline(plain.offset, plain.bytes)) return false;
    where->core->note_inline(plain.what);
    ((*request = finished_request()), ...);
    with_buffers(asked, plain.bytes, [&](const std::byte* source, std::byte* result) {
        stripe_holder holder;
        perform(holder, plain.to->memory, plain.what, plain.offset, plain.bytes, source, result);
    });
    return true;
}

template <class... Request>
[[gnu::always_inline]] inline void run(window& where, const operation& asked, Request... request) {
    (required(request, "request"), ...);
    const plain_operation plain = as_plain(where, asked);
    pending left;
    if (plain.to != nullptr && asked.displacement >= 0) [[likely]] {
        left = with_buffers(asked, plain.bytes, [&](const std::byte* source, std::byte* result) {
            return plain.to->transfer(plain.what, plain.offset, plain.bytes, source, result);
        });
        where.note(asked.rank, plain.what, left);
    } else {
        left = carry_out(where, operation{asked});
    }
    ((*request = request_for(left, action{asked.code}.fetches())), ...);
}

// `State` turns the arguments before the window into an operation.
template <call_name Name, auto State, class... Request>
struct transfer;

template <call_name Name, class... Args, operation (*State)(Args...), class... Request>
struct transfer<Name, State, Request...> {
    static int call(Args... arguments, MPI_Win win, Request... request) {
        if (try_inline(State(arguments...), win, request...)) [[likely]] return MPI_SUCCESS;
        return call_in_full(arguments..., win, request...);
    }

    [[gnu::noinline]] static int call_in_full(Args... arguments, MPI_Win win, Request... request) {
        const auto body = [&](served_window& where) { run(*where.core, State(arguments...), request...); };
        return serve<Name>(win, body, arguments..., win, request...);
    }
};

template <class Count>
[[gnu::always_inline]] inline operation put(const void* origin, Count origin_count, MPI_Datatype origin_type, int rank,
                                            MPI_Aint displacement, Count count, MPI_Datatype type) {
    return {opcode::put, reduction::replace, rank, displacement, count, type, {origin, origin_count, origin_type}};
}

template <class Count>
[[gnu::always_inline]] inline operation get(void* origin, Count origin_count, MPI_Datatype origin_type, int rank,
                                            MPI_Aint displacement, Count count, MPI_Datatype type) {
    return {opcode::get, reduction::no_op, rank, displacement, count, type, {}, {origin, origin_count, origin_type}};
}

template <class Count>
[[gnu::always_inline]] inline operation accumulate(const void* origin, Count origin_count, MPI_Datatype origin_type,
                                                   int rank, MPI_Aint displacement, Count count, MPI_Datatype type,
                                                   MPI_Op op) {
    return {opcode::accumulate, reduction_of(op), rank, displacement, count, type, {origin, origin_count, origin_type}};
}

template <class Count>
[[gnu::always_inline]] inline operation get_accumulate(const void* origin, Count origin_count,
                                                       MPI_Datatype origin_type, void* result, Count result_count,
                                                       MPI_Datatype result_type, int rank, MPI_Aint displacement,
                                                       Count count, MPI_Datatype type, MPI_Op op) {
    return {opcode::fetch_accumulate, reduction_of(op), rank, displacement, count, type,
            {origin, origin_count, origin_type}, {result, result_count, result_type}};
}

[[gnu::always_inline]] inline operation fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank,
                                                     MPI_Aint displacement, MPI_Op op) {
    return {opcode::fetch_accumulate, reduction_of(op), rank, displacement, 1, type, {origin, 1, type},
            {result, 1, type}, nullptr, true};
}

[[gnu::always_inline]] inline operation compare_and_swap(const void* origin, const void* compare, void* result,
                                                         MPI_Datatype type, int rank, MPI_Aint displacement) {
    return {opcode::compare_swap, reduction::replace, rank, displacement, 1, type, {origin, 1, type},
            {result, 1, type}, compare, true};
}

template <call_name Name, auto State, class... Request>
void add(entry_points& calls) {
    calls.add(Name.text.data(), transfer<Name, State, Request...>::call);
}

}  // namespace

void add_transfer_calls(entry_points& calls) {
    add<"MPI_Put", put<int>>(calls);
    add<"MPI_Put_c", put<MPI_Count>>(calls);
    add<"MPI_Rput", put<int>, MPI_Request*>(calls);
    add<"MPI_Rput_c", put<MPI_Count>, MPI_Request*>(calls);
    add<"MPI_Get", get<int>>(calls);
    add<"MPI_Get_c", get<MPI_Count>>(calls);
    add<"MPI_Rget", get<int>, MPI_Request*>(calls);
    add<"MPI_Rget_c", get<MPI_Count>, MPI_Request*>(calls);
    add<"MPI_Accumulate", accumulate<int>>(calls);
    add<"MPI_Accumulate_c", accumulate<MPI_Count>>(calls);
    add<"MPI_Raccumulate", accumulate<int>, MPI_Request*>(calls);
    add<"MPI_Raccumulate_c", accumulate<MPI_Count>, MPI_Request*>(calls);
    add<"MPI_Get_accumulate", get_accumulate<int>>(calls);
    add<"MPI_Get_accumulate_c", get_accumulate<MPI_Count>>(calls);
    add<"MPI_Rget_accumulate", get_accumulate<int>, MPI_Request*>(calls);
    add<"MPI_Rget_accumulate_c", get_accumulate<MPI_Count>, MPI_Request*>(calls);
    add<"MPI_Fetch_and_op", fetch_and_op>(calls);
    add<"MPI_Compare_and_swap", compare_and_swap>(calls);
}

}  // namespace farside::mpi
