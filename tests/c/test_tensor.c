/* Views, judged by the address of each element. */
#include "kernels/tensor.h"
#include "support.h"

enum { TRIALS = 3000 };

static int64_t distance_to(const Tensor *tensor, int64_t index) {
    int64_t distance = 0;
    for (int axis = tensor->rank; axis-- > 0; index /= tensor->sizes[axis])
        distance += index % tensor->sizes[axis] * tensor->strides[axis];
    return distance;
}

static void assert_same_elements(const Tensor *view, const Tensor *tensor) {
    assert_int_equal(tensor_count(view), tensor_count(tensor));
    for (int64_t i = 0; i < tensor_count(tensor); i++)
        assert_int_equal(view->offset + distance_to(view, i),
                         tensor->offset + distance_to(tensor, i));
}

/* A dense tensor, of which some axes are swapped, thinned, reversed or broadcast. */
static Tensor random_view(void) {
    int rank = 1 + (int)random_below(4);
    int64_t sizes[MAX_RANK];
    int order[MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++) {
        sizes[axis] = 1 + (int64_t)random_below(6);
        int other = random_below(3) ? axis : (int)random_below((uint64_t)axis + 1);
        order[axis] = order[other];
        order[other] = axis;
    }
    Tensor view = tensor_dense(NULL, sizes, rank, order);
    int axis = (int)random_below((uint64_t)rank);
    switch (random_below(4)) {
    case 0: return tensor_slice(&view, axis, 0, ceil_div(sizes[axis], 2), 2);
    case 1: return tensor_slice(&view, axis, sizes[axis] - 1, sizes[axis], -1);
    case 2: view = tensor_slice(&view, axis, 0, 1, 1); return tensor_broadcast(&view, sizes, rank);
    default: return view;
    }
}

static int64_t random_divisor(int64_t count) {
    for (;;) {
        int64_t divisor = 1 + (int64_t)random_below((uint64_t)count);
        if (count % divisor == 0) return divisor;
    }
}

TEST(views_have_the_strides_of_numpy) {
    Tensor dense = tensor_dense(NULL, COUNTED_SIZES(2, 3, 4), (int[]){0, 2, 1});
    assert_memory_equal(dense.strides, SIZES(12, 1, 3), 3 * sizeof(int64_t));
    Tensor moved = tensor_permute(&dense, (int[]){2, 0, 1});
    assert_memory_equal(moved.strides, SIZES(3, 12, 1), 3 * sizeof(int64_t));
    int order[3];
    tensor_memory_order(&moved, order);
    assert_memory_equal(order, ((int[]){1, 0, 2}), sizeof order);

    Tensor slice = tensor_slice(&moved, 0, 3, 2, -2);
    assert_true(slice.offset == 9 && slice.strides[0] == -6);
    slice = tensor_slice(&slice, 1, 1, 1, 1);
    Tensor spread = tensor_broadcast(&slice, COUNTED_SIZES(5, 2, 7, 3));
    assert_int_equal(spread.offset, 21);
    assert_memory_equal(spread.strides, SIZES(0, -6, 0, 1), 4 * sizeof(int64_t));
}

TEST(collapsing_keeps_every_element) {
    for (int trial = 0; trial < TRIALS; trial++) {
        Tensor tensor = random_view();
        Tensor collapsed = tensor_collapse(&tensor);
        assert_same_elements(&collapsed, &tensor);
        assert_true(tensor_equal(&collapsed, &tensor));
    }
    Tensor dense = tensor_dense(NULL, COUNTED_SIZES(2, 1, 3, 4), NULL);
    assert_int_equal(tensor_collapse(&dense).rank, 1);
}

/* If any strides can give a tensor new sizes, those that reach its second row and column can. */
static bool can_be_matrix(const Tensor *tensor, int64_t width) {
    for (int64_t i = 0; i < tensor_count(tensor); i++)
        if (distance_to(tensor, i) !=
            i / width * distance_to(tensor, width) + i % width * distance_to(tensor, 1))
            return false;
    return true;
}

TEST(a_reshape_is_a_view_exactly_when_strides_can_do_it) {
    for (int trial = 0; trial < TRIALS; trial++) {
        Tensor tensor = random_view();
        int64_t width = random_divisor(tensor_count(&tensor));
        Tensor view;
        bool is_view =
            tensor_reshape(&tensor, COUNTED_SIZES(tensor_count(&tensor) / width, 1, width), &view);
        assert_int_equal(is_view, can_be_matrix(&tensor, width));
        if (is_view) assert_same_elements(&view, &tensor);
    }
}

TEST(rows_and_columns_reach_every_element) {
    for (int trial = 0; trial < TRIALS; trial++) {
        Tensor tensor = random_view();
        Matrix matrix;
        assert_true(tensor_as_matrix(&tensor, tensor_width(&tensor), &matrix));
        int64_t width = random_divisor(tensor_count(&tensor));
        if (!tensor_as_matrix(&tensor, width, &matrix)) continue;
        for (int64_t i = 0; i < tensor_count(&tensor); i++)
            assert_int_equal(distance_to(&matrix.rows, i / width) +
                                 distance_to(&matrix.cols, i % width),
                             distance_to(&tensor, i));
    }
}

TEST(only_a_dense_view_of_all_of_it_is_the_whole_storage) {
    Storage storage = {.count = 6};
    Tensor whole = tensor_dense(&storage, COUNTED_SIZES(2, 1, 3), NULL);
    assert_true(tensor_is_whole_storage(&whole));
    Tensor parts[] = {tensor_permute(&whole, (int[]){2, 1, 0}), tensor_slice(&whole, 0, 0, 1, 1),
                      tensor_slice(&whole, 2, 2, 3, -1)};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        assert_false(tensor_is_whole_storage(&parts[i]) || tensor_equal(&parts[i], &whole));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(views_have_the_strides_of_numpy),
        cmocka_unit_test(collapsing_keeps_every_element),
        cmocka_unit_test(a_reshape_is_a_view_exactly_when_strides_can_do_it),
        cmocka_unit_test(rows_and_columns_reach_every_element),
        cmocka_unit_test(only_a_dense_view_of_all_of_it_is_the_whole_storage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
