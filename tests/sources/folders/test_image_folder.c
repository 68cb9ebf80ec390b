/* Which files image_folder takes, in which order, and with which labels. */
#include <sys/stat.h>
#include <unistd.h>

#include "pipeline/graph/dataset.h"
#include "tests/support/support.h"

/* Each file holds its own name. */
static void write_files(const char *folder, const char *const *names)
{
    for (; *names; names++)
        write_scratch(text_of("%s/%s", folder, *names), *names, strlen(*names));
}

#define WRITE(folder, ...) write_files(folder, (const char *const[]){__VA_ARGS__, NULL})

/* "label:content" for each row, or "label:path". */
static const char *listed(feed_dataset *data, const char *column, const char *options)
{
    static char text[2000];
    size_t size = 0;
    feed_loader *loader = open_loader(data, options);
    text[0] = 0;
    for (feed_row *row; (row = next_batch(loader)); feed_row_free(row)) {
        const feed_value *value = column_of(row, column);
        size += (size_t)snprintf(text + size, sizeof text - size, "%s%d:%.*s", size ? " " : "",
                                 (int)int_of(row, "label"), (int)value->size, (char *)value->data);
    }
    feed_loader_free(loader);
    return text;
}

static const char *contents(const char *options)
{
    return listed(source("image_folder", options), "image", NULL);
}

static int enter_scratch(void **state)
{
    WRITE("pets", "dog/1.jpg", "cat/1.jpg", "ant/1.jpg");
    return chdir(scratch_path(""));
}

static void takes_images_and_leaves_the_rest(void **state)
{
    WRITE("web", "b/2.JPG", "b/10.png", "b/a/x y|.WebP", "b/z.Jpeg", "B/1.gif", "c.jpg/1.tif",
          "b/notes.txt", "b/jpg", "b/.1.jpg", "b/.cache/1.jpg", ".git/1.jpg", "__MACOSX/b/._2.JPG",
          "cover.jpg", "a/nothing.txt");
    feed_dataset *data;
    assert_fails(feed_dataset_source("image_folder", "web", &data), FEED_ERR_DATA,
                 "web/cover.jpg lies beside the class folders");
    assert_string_equal(contents("web | unlisted=skip"),
                        "0:B/1.gif 2:b/10.png 2:b/2.JPG 2:b/z.Jpeg 2:b/a/x y|.WebP 3:c.jpg/1.tif");
    assert_string_equal(contents("web | extensions=.TXT,gif"),
                        "0:B/1.gif 1:a/nothing.txt 2:b/notes.txt");
    assert_contains(contents("web | extensions=* | unlisted=skip"), "2:b/jpg");
}

static void follows_links_but_no_loops(void **state)
{
    WRITE("links", "a/1.jpg");
    require(!symlink("../pets/cat", "links/b") &&
            !symlink("../../pets/dog/1.jpg", "links/a/2.jpg"));
    require(!symlink("..", "links/a/up") && !symlink(".", "links/a/self"));
    assert_string_equal(contents("links"), "0:a/1.jpg 0:dog/1.jpg 1:cat/1.jpg");

    require(!symlink("nowhere", "links/a/3.jpg") && !mkfifo("links/a/4.jpg", 0600));
    feed_dataset *data = source("image_folder", "links");
    assert_int_equal(feed_dataset_length(data), 5);
    assert_string_equal(listed(data, "image", "on_error=skip"),
                        "0:a/1.jpg 0:dog/1.jpg 1:cat/1.jpg");
}

static void any_name_is_text(void **state)
{
    WRITE("names", "caf\xc3\xa9/a\nb.jpg", "caf\xe9/1.jpg");
    assert_string_equal(listed(source("image_folder", "names/"), "path", NULL),
                        "0:names/caf\xc3\xa9/a\nb.jpg 1:names/caf\\xe9/1.jpg");
}

static void gives_its_class_names(void **state)
{
    feed_dataset *data = apply(source("image_folder", "pets"), "batch", "2");
    assert_string_equal(feed_dataset_class_name(data, 0), "ant");
    assert_string_equal(feed_dataset_class_name(data, 2), "dog");
    assert_null(feed_dataset_class_name(data, 3));
    feed_dataset_unref(data);
    data = source("range", "1");
    assert_null(feed_dataset_class_name(data, 0));
    feed_dataset_unref(data);
}

static void takes_a_fixed_class_list(void **state)
{
    feed_dataset *data;
    assert_string_equal(contents("pets | classes=dog,bee,cat,ant"),
                        "3:ant/1.jpg 2:cat/1.jpg 0:dog/1.jpg");
    assert_string_equal(contents("pets | classes=dog,cat | unlisted=skip"),
                        "1:cat/1.jpg 0:dog/1.jpg");
    assert_fails(feed_dataset_source("image_folder", "pets | classes=dog,cat", &data),
                 FEED_ERR_DATA, "pets/ant is not in classes");
    assert_fails(feed_dataset_source("image_folder", "pets | classes=dog,dog", &data),
                 FEED_ERR_INVALID, "'dog' is given twice");
}

static void a_folder_without_classes_is_one(void **state)
{
    WRITE("flat", "2.jpg", "1.jpg", "notes/a.txt");
    assert_string_equal(contents("flat"), "0:1.jpg 0:2.jpg");
}

static void refuses_a_folder_without_images(void **state)
{
    feed_dataset *data;
    WRITE("bare", "a/1.txt");
    assert_fails(feed_dataset_source("image_folder", "bare", &data), FEED_ERR_NOT_FOUND,
                 "no image");
    assert_fails(feed_dataset_source("image_folder", "absent", &data), FEED_ERR_NOT_FOUND,
                 "absent");
    assert_fails(feed_dataset_source("image_folder", "pets/cat/1.jpg", &data), FEED_ERR_NOT_FOUND,
                 "Not a directory");
}

static void survives_a_change_of_folder(void **state)
{
    feed_dataset *data = source("image_folder", "pets");
    require(!chdir("/"));
    assert_string_equal(listed(data, "image", NULL), "0:ant/1.jpg 1:cat/1.jpg 2:dog/1.jpg");
    require(!chdir(scratch_path("")));
}

static uint64_t identity_of(const char *folder)
{
    feed_dataset *data = source("image_folder", folder);
    uint64_t identity = data->identity;
    feed_dataset_unref(data);
    return identity;
}

static void identity_is_the_names_not_the_place(void **state)
{
    WRITE("moved", "dog/1.jpg", "cat/1.jpg", "ant/1.jpg");
    WRITE("renamed", "dog/2.jpg", "cat/1.jpg", "ant/1.jpg");
    assert_int_equal(identity_of("moved"), identity_of("pets"));
    assert_int_not_equal(identity_of("renamed"), identity_of("pets"));
}

static void a_file_keeps_its_side_of_a_split(void **state)
{
    for (int i = 0; i < 30; i++)
        WRITE("split", text_of("b/%d.jpg", i));
    char before[2000];
    snprintf(before, sizeof before, "%s", contents("split | split=0,0.5 | classes=a,b"));
    require(strlen(before) > 50);
    for (int i = 0; i < 9; i++)
        WRITE("split", text_of("a/%d.jpg", i));
    assert_string_equal(strstr(contents("split | split=0,0.5"), "1:b/"), before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_images_and_leaves_the_rest),
        cmocka_unit_test(follows_links_but_no_loops),
        cmocka_unit_test(any_name_is_text),
        cmocka_unit_test(gives_its_class_names),
        cmocka_unit_test(takes_a_fixed_class_list),
        cmocka_unit_test(a_folder_without_classes_is_one),
        cmocka_unit_test(refuses_a_folder_without_images),
        cmocka_unit_test(survives_a_change_of_folder),
        cmocka_unit_test(identity_is_the_names_not_the_place),
        cmocka_unit_test(a_file_keeps_its_side_of_a_split),
    };
    return cmocka_run_group_tests(tests, enter_scratch, NULL);
}
