// Memory that is not followed element by element.
#include <stdint.h>
#include <stdlib.h>

struct layer { int kind; };
struct dense { struct layer base; int weights[4]; };
struct point { int x, y; };
struct flags { unsigned ready : 1, : 3, count : 4; };
struct driver { void (*send)(const int *); };

int *find(void);
struct point origin(void);

//: affine t<=4 total<=4
//: warns all of it counts as used
void bytes_of_words(char out[1]) {
  int t[4];
  for (int i = 0; i < 4; i++) t[i] = i;
  out[0] = ((char *)t)[5]; // here
}

//: affine p->x<=1 p->y<=1
//: warns all of it counts as used
void wiped_struct(struct point *p) {
  for (unsigned i = 0; i < sizeof *p; i++) ((volatile char *)p)[i] = 0; // here
}

//: affine space<=32
int aligned_view(char space[32]) {
  return *(int *)(((uintptr_t)space + 7) & ~7); // here
}

//: affine x<=8
int alignment_test(int x[8]) {
  int sum = 0;
  if ((uintptr_t)x % 16 == 0) // here
    for (int i = 0; i < 8; i++) sum += x[i];
  return sum;
}

//: affine a<=2 b<=3
int table_of_pointers(int a[2], int b[3], int out[1]) {
  int *rows[2] = {a, b};
  return rows[out[0] & 1][1]; // here
}

//: affine t<=4
//: warns is taken to use only its operands
void address_kept_in_a_register(void) {
  int t[4] = {1, 2, 3, 4};
  __asm__ volatile("" : : "r"(t)); // here
}

//: affine t<=2
//: warns has no body here
void callback(struct driver *driver) {
  int t[2] = {1, 2};
  driver->send(t); // here
}

//: affine layer->weights=4 layer->kind=1
int larger_struct(struct layer *layer) {
  const struct dense *dense = (const struct dense *)layer;
  int sum = dense->base.kind + layer->kind;
  for (int i = 0; i < 4; i++) sum += dense->weights[i];
  return sum;
}

//: affine p=3
//: warns is taken to get memory of its own
void returned_memory(void) {
  int *p = find(); // here
  for (int i = 0; i < 3; i++) p[i] = i;
}

//: affine returned.x=1 returned.y=1
int returned_struct(void) {
  struct point p = origin();
  return p.x + p.y;
}

//: affine f->ready=1 f->count=1
int bit_fields(const struct flags *f) { return f->ready + f->count; }

//: affine points.x<=6 --param points.x[]=6
int length_by_a_member(const struct point *points, const int at[1]) {
  return points[at[0]].x; // here
}

struct link { int value; struct link *next; };
struct reader { const int *at; int count; };
typedef void (*filler)(int *);
struct chain { int value; struct chain *on; };
void visit_links(struct chain *first);
void open_reader(struct reader *reader, const int *source);
int next_of(struct reader *reader);
filler find_filler(void);
void take(const int *values);

//: affine list->on->on->value=1
//: warns linked structs
//: warns has no body here
int linked_structs(struct chain *list) {
  visit_links(list); // here
  return list->on->on->value;
}

// `t` is still live when `u` is written, since the reader may keep its address.
//: affine t<=4 u=4 total<=9
//: warns `open_reader` has no body here, so it may use all of `reader`
//: warns may use all of `t`
//: warns `next_of` has no body
int pointer_set_by_a_call(void) {
  int t[4] = {1, 2, 3, 4}, u[4];
  struct reader reader; open_reader(&reader, t); for (int i = 0; i < 4; i++) u[i] = i; int n = next_of(&reader); // here
  return n + u[0] + u[1] + u[2] + u[3];
}

//: refused may set the pointer `reader.at`
int pointer_read_after_a_call(const int t[4]) {
  struct reader reader = {t, 4};
  int sum = 0;
  for (int i = 0; i < 2; i++) {
    sum += *reader.at; // here
    next_of(&reader);
  }
  return sum;
}

//: affine (*cursor)=3
int bumps_the_callers_pointer(const uint8_t **cursor) {
  int sum = 0;
  for (int i = 0; i < 3; i++) sum += *(*cursor)++;
  return sum;
}

//: affine a<=4 b<=2
//: warns has no body here
void one_of_two_arrays(const int a[4], const int b[2], const int which[1]) {
  take(which[0] ? a : b); // here
}

//: affine space<=32
int address_in_a_local(char space[32]) {
  uintptr_t address = (uintptr_t)space;
  address = (address + 7) & ~7;
  address += 8;
  return *(int *)address; // here
}

//: affine t<=4
//: warns has no body here
void returned_function(void) {
  int t[4] = {0};
  for (int i = 0; i < 2; i++) {
    filler fill = find_filler();
    fill(t); // here
  }
}

//: affine word.whole<=1 word.high<=1
//: warns values pass between the members
int union_of_bit_fields(const uint32_t x[1]) {
  union { uint32_t whole; struct { uint32_t low : 3, high : 29; }; } word = {x[0]}; word.low |= 1; return word.high; // here
}

//: affine list.value<=10 --param list.value[]=10
int linked_list(struct link *list) {
  int sum = 0;
  for (struct link *at = list; at; at = at->next) sum += at->value; // here
  return sum;
}

//: affine list.value<=10 --param list.value[]=10
void reversed_list(struct link *list) {
  for (struct link *before = 0, *next; list; before = list, list = next) { next = list->next; list->next = before; list->value++; } // here
}

//: affine x<=4 rows<=6 --param rows[][]=3
int stored_among_the_callers(int x[4], int *rows[2]) {
  rows[0] = x;
  return rows[1][2]; // here
}

//: affine x=1
int compares_functions(filler fill, const int x[1]) { return x[0] + (fill == find_filler()); }

//: affine x<=4
//: warns has no body here
void table_of_drivers(const struct driver drivers[3], const int x[4]) {
  for (int i = 0; i < 3; i++) drivers[i].send(x); // here
}

static int coarse[2], fine[5];
struct window { int *taps; };
static const struct window COARSE = {coarse}, FINE = {fine};
static const struct window *const WINDOWS[2] = {&COARSE, &FINE};

//: affine coarse<=2 fine<=5
int table_of_tables(const int quality[1]) {
  return WINDOWS[quality[0] & 1]->taps[1]; // here
}

static int first_two(const int *x) { return x[0] + x[1]; }
static int last_one(const int *x) { return x[7]; }
static int (*const READERS[])(const int *) = {first_two, last_one, first_two};

//: affine x=2 --param kind=2
int table_of_functions(const int x[8], int kind) { return READERS[kind](x); }

struct handle;
struct handle *open_handle(void);
struct owner { struct handle *handle; int uses; };

//: affine owner->uses=1
void sets_a_handle(struct owner *owner) {
  if (!owner->handle) owner->handle = open_handle();
  owner->uses = owner->uses * owner->uses / 3 + !owner->handle;
}

struct packet { int kind; short samples[1]; };

//: affine to->samples=1 from->samples=1
void closed_ended(struct packet *to, const struct packet *from) { *to = *from; }

//: refused the extent of `packet->samples` is needed
int open_ended(const struct packet *packet) {
  return ((const char *)packet->samples)[9]; // here
}

//: affine packet->samples<=6 --param packet->samples[]=6
int open_ended_with_a_length(const struct packet *packet, const int at[1]) {
  return packet->samples[at[0]]; // here
}
