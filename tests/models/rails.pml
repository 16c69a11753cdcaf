// Flush and notification over two RDMA rails: network_region::transfer(), complete(), complete_stripes() and
// prepare_to_signal() (src/engine/network_region.cpp).
//
// Nothing is ordered between the rails. A write completes before it is placed, and writes are placed in any
// order. Only a read, a send or an immediate waits for the earlier writes of its rail.
// After a flush a third party must read new data. A notification must come after all the data, and once.

#define PUTS 2
#define STRIPES 2
#define HOME 0
#define OTHER 1

// Each stripe of each put is a bit.
#define data_through(put) ((1 << (put + 1) * STRIPES) - 1)
#define has_landed(put) ((memory & data_through(put)) == data_through(put))

mtype = { write, read, notice };
chan wire[2] = [PUTS * (STRIPES + 1)] of { mtype, byte };
byte incomplete[2];  // Writes and reads whose completion the origin has yet to see.
byte held[2];        // Stripes that are complete, but still in the target's adapter.
byte memory;
chan flushed = [PUTS] of { byte };  // By a route of its own, such as a message of the host's.
byte notices_due[PUTS], notices[PUTS];

inline post(on, what, operand) {
    atomic { wire[on]!what, operand; incomplete[on]++ }
}

inline start_flush(on) {
    if
#ifndef WITHOUT_READ_BACK
    :: is_written[on] -> post(on, read, 0); is_written[on] = false
#endif
    :: else
    fi
}

inline complete() {
    start_flush(HOME);
#ifndef WITHOUT_EVERY_RAIL
    start_flush(OTHER);
#endif
    incomplete[HOME] == 0 && incomplete[OTHER] == 0
}

// The home rail needs no flush, since it holds the notification back itself.
inline prepare_to_signal() {
#ifndef WITHOUT_STRIPE_FLUSH
    start_flush(OTHER);
#endif
    incomplete[OTHER] == 0
}

active proctype origin() {
    bool is_written[2];
    byte put, stripe, chosen;
    for (put : 0 .. PUTS - 1) {
        for (stripe : 0 .. STRIPES - 1) {  // transfer()
            if
            :: chosen = HOME
            :: chosen = OTHER
            fi;
            post(chosen, write, 1 << (put * STRIPES + stripe));
            is_written[chosen] = true
        }
        if
        :: complete(); flushed!put
        :: notices_due[put] = 1;
           prepare_to_signal();
#ifdef WITHOUT_HOME_ONLY
           wire[OTHER]!notice, put;
#endif
           wire[HOME]!notice, put
        :: skip  // A later flush or notification has to cover it.
        fi
    }
}

proctype rail(byte me) {
    byte operand;
end:
    do
    :: atomic { wire[me]?write, operand -> held[me] = held[me] | operand; incomplete[me]--; operand = 0 }
    :: atomic { held[me] == 0 && wire[me]?[read, _] -> wire[me]?_, _; incomplete[me]-- }
    :: atomic {
           held[me] == 0 && wire[me]?[notice, _] -> wire[me]?_, operand;
           notices[operand]++;
           assert(notices[operand] == 1);
           assert(has_landed(operand));
           operand = 0
       }
    :: atomic {  // Places any one stripe.
           held[me] != 0 -> operand = 1;
           do
           :: held[me] & operand -> break
           :: held[me] >= 2 * operand -> operand = 2 * operand
           od;
           held[me] = held[me] - operand;
           memory = memory | operand;
           operand = 0
       }
    od
}

// It reads the memory itself, so that no rail's ordering can help it.
active proctype third_party() {
    byte put;
end:
    do
    :: flushed?put -> assert(has_landed(put))
    od
}

init {
    byte put;
    atomic { run rail(HOME); run rail(OTHER) }
    atomic {
        timeout;
        for (put : 0 .. PUTS - 1) { assert(notices[put] == notices_due[put]) }
    }
}
