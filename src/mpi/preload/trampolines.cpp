// The symbols of the preloaded library. Each is one jump, whose destination is found at the first call: only
// then is the program's MPI sure to be loaded.
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "mpi/preload/calls.hpp"
#include "mpi/preload/host_library.hpp"

namespace {

// Every argument and result of these calls is an integer or a pointer, under every ABI.
using word = std::uintptr_t;

template <std::size_t>
using argument = word;

template <class Call, std::size_t... Index>
word find_and_call(argument<Index>... arguments) {
    void* found = farside::mpi::destination_of(Call::symbol, Call::served_as);
    if (found == nullptr) {
        std::fprintf(stderr, "farside: the program called %s, which its MPI does not have.\n", Call::symbol);
        std::abort();
    }
    const auto function = reinterpret_cast<word (*)(argument<Index>...)>(found);
    Call::jump_to(function);
    return function(arguments...);
}

template <class Call, std::size_t... Index>
constexpr auto first_destination(std::index_sequence<Index...> /*arguments*/) {
    return &find_and_call<Call, Index...>;
}

}  // namespace

// A compiler would copy the arguments that are on the stack, even for a tail call.
#ifdef __x86_64__
#define JUMP_THROUGH(slot) "endbr64; jmp *" slot "(%rip)"
#else
#define JUMP_THROUGH(slot) \
    "hint 34; adrp x16, " slot "; add x16, x16, :lo12:" slot "; ldar x16, [x16]; br x16"
#endif

#define DEFINE_SYMBOL(name, served_name, arity)                                                             \
    struct call_##name {                                                                                    \
        static constexpr const char* symbol = #name;                                                        \
        static constexpr const char* served_as = #served_name;                                              \
        static void jump_to(auto function);                                                                 \
    };                                                                                                      \
    [[gnu::used]] constinit std::atomic slot_of_##name{                                                     \
        first_destination<call_##name>(std::make_index_sequence<arity>{})};                                 \
    /* Pairs with the load in JUMP_THROUGH. */                                                              \
    void call_##name::jump_to(auto function) { slot_of_##name.store(function, std::memory_order_release); } \
    asm(".pushsection .text; .p2align 4; .globl " #name "; .type " #name ", %function; " #name              \
        ": " JUMP_THROUGH("slot_of_" #name) "; .size " #name ", . - " #name "; .popsection");

#define DEFINE_C_CALL(name, arity) \
    DEFINE_SYMBOL(MPI_##name, PMPI_##name, arity) DEFINE_SYMBOL(PMPI_##name, PMPI_##name, arity)
#define DEFINE_EXTENSION_CALL(name, arity) \
    DEFINE_SYMBOL(MPIX_##name, PMPIX_##name, arity) DEFINE_SYMBOL(PMPIX_##name, PMPIX_##name, arity)
#define DEFINE_OWN_CALL(name, arity) DEFINE_SYMBOL(Farside_##name, PFarside_##name, arity)
#define DEFINE_PRIVATE_CALL(name, arity) DEFINE_SYMBOL(name, P##name, arity)

// mpi_f08 passes the same words as mpif.h. MPICH's profiling names for it begin with pmpir.
#define DEFINE_FORTRAN_CALL(name, arity)                     \
    DEFINE_SYMBOL(mpi_##name##_, pmpi_##name##_, arity)      \
    DEFINE_SYMBOL(pmpi_##name##_, pmpi_##name##_, arity)     \
    DEFINE_SYMBOL(mpi_##name##_f08_, pmpi_##name##_, arity)  \
    DEFINE_SYMBOL(pmpi_##name##_f08_, pmpi_##name##_, arity) \
    DEFINE_SYMBOL(pmpir_##name##_f08_, pmpi_##name##_, arity)

FARSIDE_C_CALLS(DEFINE_C_CALL)
FARSIDE_EXTENSION_CALLS(DEFINE_EXTENSION_CALL)
FARSIDE_OWN_CALLS(DEFINE_OWN_CALL)
FARSIDE_PRIVATE_CALLS(DEFINE_PRIVATE_CALL)
FARSIDE_FORTRAN_CALLS(DEFINE_FORTRAN_CALL)
