// A rank's lock between hosts: remote_locks at the origin, and lock_proxy with its claim_table at the owner. The
// origin locks a few times and then computes for ever, and a neighbour of the owner takes the lock directly.
// Messages may be overtaken, and may arrive again at any later time. The two must never be inside together, and
// neither may be stuck.

#define ORIGIN_LOCKS 3
#define NEIGHBOUR_LOCKS 2

// What is said of a claim, in the order of lock_message::kind.
#define NONE 0
#define REQUESTED 1
#define IN_USE 2
#define KEPT 3
#define RELEASED 4
#define GRANTED 5
#define RECALLED 6

// The origin's messages by sequence number, and the most that the owner has said of each claim. All stay
// deliverable. Those that are due must arrive.
#define MESSAGES (3 * ORIGIN_LOCKS + 1)
byte sent_kind[MESSAGES], sent_claim[MESSAGES];
byte sequence;
byte told[MESSAGES];

// The origin's grant.
byte claim, stands;
bool is_used;

// The owner's claim.
byte known_claim, known_sequence, known_stands;
bool is_waiting;

// The rank_lock, with a queue of two.
#define PROXY 1
#define NEIGHBOUR 2
byte holder, first, second;
bool has_waiters, has_holders, is_nudged;  // words::remote_interest, and a message of the kind `changed`.
byte inside;

inline enqueue(who) { if :: first == 0 -> first = who :: else -> second = who fi }
inline take(who) { holder = who; first = second; second = 0 }
inline send(kind) { sequence++; sent_kind[sequence] = kind; sent_claim[sequence] = claim }

inline settle() {
    if
    :: is_waiting && first == PROXY && holder == 0 -> take(PROXY); is_waiting = false; known_stands = GRANTED
    :: else
    fi;
#ifndef WITHOUT_RECALL
    if :: known_stands == GRANTED && first != 0 -> known_stands = RECALLED :: else fi;
#endif
    if :: known_stands != NONE -> told[known_claim] = known_stands :: else fi;
    has_waiters = is_waiting;
    has_holders = known_stands != NONE
}

inline read(number) {
    known_sequence = number;
    if
    :: sent_claim[number] != known_claim || sent_kind[number] == RELEASED ->
       if :: known_stands != NONE -> holder = 0; known_stands = NONE :: else fi;
       if
       :: sent_claim[number] != known_claim && sent_kind[number] == REQUESTED && !is_waiting ->
          enqueue(PROXY); is_waiting = true
       :: else
       fi;
       known_claim = sent_claim[number]
    :: else
    fi;
    settle()
}

#ifdef WITHOUT_SEQUENCE_CHECK
#define is_news(number) (number <= sequence && number != known_sequence)
#else
#define is_news(number) (number <= sequence && number > known_sequence)
#endif

active proctype owner() {
    byte number;
end:
    do
    :: atomic {
           sequence > known_sequence ->
           select (number : 1 .. MESSAGES - 1);
           if :: is_news(number) -> read(number) :: else fi;
           number = 0
       }
#ifdef WITHOUT_SEQUENCE_CHECK
    :: atomic { known_sequence > 1 -> read(1) }
#endif
    :: atomic { is_nudged -> is_nudged = false; settle() }
    od
}

inline answer_recall() {
#ifdef WITHOUT_USE_CHECK
    if :: stands == RECALLED -> stands = NONE; send(RELEASED) :: else fi
#else
    if :: stands == RECALLED && !is_used -> stands = NONE; send(RELEASED) :: else fi
#endif
}

active proctype origins_agent() {
end:
    do
    :: atomic { stands == REQUESTED && told[claim] == RECALLED -> stands = GRANTED }  // The grant before it.
    :: atomic { stands != NONE && told[claim] > stands -> stands = told[claim]; answer_recall() }
#ifdef WITHOUT_CLAIM_CHECK
    :: atomic { stands == REQUESTED && told[1] > stands -> stands = told[1] }
#endif
    od
}

inline stay() {
    atomic { inside++; assert(inside == 1) }
    inside--
}

active proctype origin() {
    byte round;
    for (round : 1 .. ORIGIN_LOCKS) {
        atomic {
            is_used = true;
            if
            :: stands == GRANTED -> send(IN_USE)
            :: claim = sequence + 1; stands = REQUESTED; send(REQUESTED)  // Also at the end of a lease.
            fi
        }
        stands != REQUESTED;
        stay();
        atomic {
            if
            :: stands == GRANTED -> send(KEPT)
            :: stands = NONE; send(RELEASED)
            fi
        }
#ifdef WITHOUT_SECOND_LOOK
        is_used = false
#else
        atomic { is_used = false; answer_recall() }
#endif
    }
}

inline nudge_if(interest) {
#ifndef WITHOUT_NUDGE
    if :: interest -> is_nudged = true :: else fi
#else
    skip
#endif
}

active proctype neighbour() {
    byte round;
    for (round : 1 .. NEIGHBOUR_LOCKS) {
        atomic { enqueue(NEIGHBOUR) }
        nudge_if(has_holders);
        atomic { first == NEIGHBOUR && holder == 0 -> take(NEIGHBOUR) }
        stay();
        holder = 0;
        nudge_if(has_waiters)
    }
}
